package main

import (
	"cmp"
	"slices"

	"github.com/vmware/govmomi/vim25/types"
)

// drsMode is the cluster's automation level as a VM's override leaves it, or empty where DRS does not manage the VM.
func (c *call) drsMode(vm *vmObject) types.DrsBehavior {
	parent := c.clusterOf(c.hostOf(vm))
	if parent == nil {
		return ""
	}
	config := configOf(parent)
	enabled, behavior := isSet(config.DrsConfig.Enabled), config.DrsConfig.DefaultVmBehavior
	for _, override := range config.DrsVmConfig {
		if override.Key == vm.Self && isSet(config.DrsConfig.EnableVmBehaviorOverrides) {
			enabled = enabled && (override.Enabled == nil || *override.Enabled)
			behavior = cmp.Or(override.Behavior, behavior)
		}
	}
	if !enabled {
		return ""
	}
	return behavior
}

// runDRS corrects the rules that are broken: all of them if it can, and else the mandatory ones.
//
// vCenter does this every few minutes. Here it happens only on request, so that a test can look at a violation first.
func (c *call) runDRS(of *cluster) {
	for _, counts := range []ruleFilter{anyRule, isMandatory} {
		for _, id := range of.Host {
			host := get[hostObject](c, id)
			for _, vm := range c.runningOn(host) {
				if c.checkRules(vm, c.hostOf(vm), counts) != nil {
					c.migrateByDRS(vm, counts)
				}
			}
		}
	}
}

func (c *call) refreshRecommendation(req *types.RefreshRecommendation) reply {
	target, why := find[cluster](c, req.This)
	if why != nil {
		return why.reply()
	}
	c.runDRS(target)
	return reply{Res: types.RefreshRecommendationResponse{}}
}

// migrateByDRS moves a running VM to another host that keeps the rules that count, and says whether it did.
//
// The host has room for the VMs that are tied to it, but each of those takes a migration of its own. Their rule is
// broken in between.
func (c *call) migrateByDRS(vm *vmObject, counts ruleFilter) bool {
	source, party := c.hostOf(vm), c.partyOf(vm)
	if checkConnected(source) != nil || slices.ContainsFunc(party, func(member *vmObject) bool {
		return c.drsMode(member) != types.DrsBehaviorFullyAutomated || cmp.Or(c.checkIdle(member.Self), checkMigratable(member)) != nil
	}) {
		return false
	}
	target, none := c.firstHost(without(c.drsTargets(c.clusterOf(source)), source.Self), func(host *hostObject) *refusal {
		return each(party, func(member *vmObject) *refusal { return c.checkFit(member, host, counts, party...) })
	})
	if none != nil {
		return false
	}
	c.shift(vm, target, byDRS)
	return true
}

// drsTargets returns the hosts that DRS puts VMs on: no failover host, and one in quarantine only after all the others.
func (c *call) drsTargets(of *cluster) []ref {
	var healthy, quarantined []ref
	for _, id := range of.Host {
		switch host := get[hostObject](c, id); {
		case c.checkAdmission(host) != nil:
		case isSet(host.Runtime.InQuarantineMode):
			quarantined = append(quarantined, id)
		default:
			healthy = append(healthy, id)
		}
	}
	return append(healthy, quarantined...)
}

// partyOf returns the VM and those on its host that affinity rules tie to it, for which DRS finds one host.
func (c *call) partyOf(vm *vmObject) []*vmObject {
	party, host := []*vmObject{vm}, c.hostOf(vm)
	parent := c.clusterOf(host)
	for i := 0; parent != nil && i < len(party); i++ {
		for _, rule := range configOf(parent).Rule {
			tie, ok := rule.(*types.ClusterAffinityRuleSpec)
			if !ok || !isSet(tie.Enabled) || !slices.Contains(tie.Vm, party[i].Self) {
				continue
			}
			for _, other := range c.runningOn(host) {
				if slices.Contains(tie.Vm, other.Self) && !slices.Contains(party, other) {
					party = append(party, other)
				}
			}
		}
	}
	return party
}

// checkFit says whether a VM can run on another host, if those `along` go there as well.
func (c *call) checkFit(vm *vmObject, host *hostObject, counts ruleFilter, along ...*vmObject) *refusal {
	return cmp.Or(
		c.checkHome(host, vm.Datastore, vm.Config.Hardware.Device),
		checkHardwareVersion(host, vm.Config.Version),
		c.checkRoom(host, vm),
		c.checkRules(vm, host, counts, along...))
}
