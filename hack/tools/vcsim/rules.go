package main

import (
	"slices"

	"github.com/vmware/govmomi/vim25/types"
)

// ruleFilter picks the enabled rules that count for an operation.
type ruleFilter func(types.BaseClusterRuleInfo) bool

func anyRule(types.BaseClusterRuleInfo) bool { return true }

func isMandatory(rule types.BaseClusterRuleInfo) bool {
	return isSet(rule.GetClusterRuleInfo().Mandatory)
}

// blocksPowerOn counts every VM-VM rule, since users report refusals under ones that are not mandatory. Only a VM-host
// rule can be a true preference.
func blocksPowerOn(rule types.BaseClusterRuleInfo) bool {
	return membersOf(rule) != nil || isMandatory(rule)
}

// checkRules says whether the VM would break a rule by running on a host. Peers count only while they run, and
// those `along` count as being on that host.
func (c *call) checkRules(vm *vmObject, host *hostObject, counts ruleFilter, along ...*vmObject) *refusal {
	parent := c.clusterOf(host)
	if parent == nil {
		return nil
	}
	config := configOf(parent)
	for _, rule := range config.Rule {
		info := rule.GetClusterRuleInfo()
		if isSet(info.Enabled) && counts(rule) && c.breaks(config, rule, vm.Self, host.Self, along) {
			return refuse(&types.RuleViolation{Host: &host.Self, Rule: rule},
				"%s on host %s would violate the rule %s", vm.Name, host.Name, info.Name)
		}
	}
	return nil
}

func (c *call) breaks(
	config *types.ClusterConfigInfoEx, rule types.BaseClusterRuleInfo, vm, host ref, along []*vmObject,
) bool {
	if tie, ok := rule.(*types.ClusterVmHostRuleInfo); ok {
		if !slices.Contains(groupNamed[types.ClusterVmGroup](config, tie.VmGroupName).Vm, vm) {
			return false
		}
		if tie.AffineHostGroupName != "" {
			return !slices.Contains(groupNamed[types.ClusterHostGroup](config, tie.AffineHostGroupName).Host, host)
		}
		return slices.Contains(groupNamed[types.ClusterHostGroup](config, tie.AntiAffineHostGroupName).Host, host)
	}

	members := *membersOf(rule)
	return slices.Contains(members, vm) && slices.ContainsFunc(members, func(id ref) bool {
		peer, gone := find[vmObject](c, id) // a VM can go with its folder, unseen by this layer
		return gone == nil && id != vm && isRunning(peer) &&
			(*peer.Runtime.Host == host || slices.Contains(along, peer)) == keepsApart(rule)
	})
}

// membersOf returns nil unless the rule is a VM-VM rule.
func membersOf(rule types.BaseClusterRuleInfo) *[]ref {
	switch rule := rule.(type) {
	case *types.ClusterAffinityRuleSpec:
		return &rule.Vm
	case *types.ClusterAntiAffinityRuleSpec:
		return &rule.Vm
	}
	return nil
}

func keepsApart(rule types.BaseClusterRuleInfo) bool {
	_, apart := rule.(*types.ClusterAntiAffinityRuleSpec)
	return apart
}

// conflict says whether one rule joins a pair of VMs that the other parts.
func conflict(a, b types.BaseClusterRuleInfo) bool {
	if membersOf(a) == nil || membersOf(b) == nil || keepsApart(a) == keepsApart(b) {
		return false
	}
	shared := 0
	for _, id := range *membersOf(a) {
		if slices.Contains(*membersOf(b), id) {
			shared++
		}
	}
	return shared >= 2
}

// disableConflicts lets the older rule win. Rules are kept in the order in which they were made.
func disableConflicts(rules []types.BaseClusterRuleInfo) {
	for i, newer := range rules {
		for _, older := range rules[:i] {
			if isSet(older.GetClusterRuleInfo().Enabled) && conflict(older, newer) {
				newer.GetClusterRuleInfo().Enabled = types.NewBool(false)
			}
		}
	}
}

func groupNamed[Group any](config *types.ClusterConfigInfoEx, name string) *Group {
	for _, group := range config.Group {
		if found, ok := any(group).(*Group); ok && group.GetClusterGroupInfo().Name == name {
			return found
		}
	}
	return nil
}

// leaveCluster takes a VM out of a cluster's rules, groups and overrides. A rule stays, however few VMs it has left.
func (c *call) leaveCluster(vm *vmObject, left *cluster) {
	if left == nil {
		return
	}
	config := copyConfig(left)
	for _, rule := range config.Rule {
		if members := membersOf(rule); members != nil {
			*members = without(*members, vm.Self)
		}
	}
	for _, each := range config.Group {
		if group, ok := each.(*types.ClusterVmGroup); ok {
			group.Vm = without(group.Vm, vm.Self)
		}
	}
	config.DrsVmConfig = slices.DeleteFunc(config.DrsVmConfig,
		func(o types.ClusterDrsVmConfigInfo) bool { return o.Key == vm.Self })
	config.DasVmConfig = slices.DeleteFunc(config.DasVmConfig,
		func(o types.ClusterDasVmConfigInfo) bool { return o.Key == vm.Self })
	c.setConfig(left, config)
}
