package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

const antiAffinityOption = "das.respectVmVmAntiAffinityRules"

// defaultReservedMhz is the CPU reservation that admission control assumes for a VM that has none.
const defaultReservedMhz = 32

// failHost cuts a host off. Without restart HA does not react yet, so that several hosts can fail at the same moment.
func (c *call) failHost(host *hostObject, restart bool) {
	c.setHostState(host, hostStates["notResponding"])
	if parent := c.clusterOf(host); parent != nil && restart {
		c.runHA(parent)
	}
}

// runHA restarts the VMs of the failed hosts in the same cluster, whatever the state of DRS.
//
// HA keeps every rule if it can. It never breaks a mandatory VM-host rule, and breaks VM-VM anti-affinity only if an
// advanced option allows that. A VM that finds no host stays where it was, and vCenter goes on showing it as running.
func (c *call) runHA(of *cluster) {
	das := configOf(of).DasConfig
	if !isSet(das.Enabled) || das.HostMonitoring == "disabled" {
		return
	}
	mayJoin := slices.ContainsFunc(das.Option, func(each types.BaseOptionValue) bool {
		option := each.GetOptionValue()
		return strings.EqualFold(option.Key, antiAffinityOption) && strings.EqualFold(fmt.Sprint(option.Value), "false")
	})
	binding := func(rule types.BaseClusterRuleInfo) bool {
		return membersOf(rule) == nil && isMandatory(rule) || !mayJoin && keepsApart(rule)
	}
	hosts := slices.Concat(failoverHosts(of), of.Host) // HA tries the dedicated hosts first
	for _, vm := range c.vmsToRestart(of) {
		for _, counts := range []ruleFilter{anyRule, binding} {
			target, none := c.firstHost(hosts, func(other *hostObject) *refusal {
				return cmp.Or(c.checkFit(vm, other, counts), c.checkReservedCPU(other, vm), c.checkDevices(other, vm))
			})
			if none == nil {
				c.shift(vm, target, byHA)
				c.followPower(vm)
				break
			}
		}
	}
}

func (c *call) vmsToRestart(of *cluster) (vms []*vmObject) {
	for _, id := range of.Host {
		if host := get[hostObject](c, id); stateOf(host) == hostStates["notResponding"] {
			vms = append(vms, c.runningOn(host)...)
		}
	}
	return slices.DeleteFunc(vms, func(vm *vmObject) bool { return restartPriority(configOf(of), vm) == "disabled" })
}

func restartPriority(config *types.ClusterConfigInfoEx, vm *vmObject) string {
	priorityOf := func(settings *types.ClusterDasVmSettings) string {
		return cmp.Or(settings, new(types.ClusterDasVmSettings)).RestartPriority
	}
	for _, override := range config.DasVmConfig {
		own := cmp.Or(priorityOf(override.DasSettings), string(override.RestartPriority))
		if override.Key == vm.Self && own != "" && own != "clusterRestartPriority" {
			return own
		}
	}
	return priorityOf(config.DasConfig.DefaultVmSettings)
}

// checkFailoverCapacity refuses a power-on whose reservations would use the percentage that is reserved for failover.
// Admission control does not apply to HA's own restarts.
func (c *call) checkFailoverCapacity(vm *vmObject) *refusal {
	parent := c.clusterOf(c.hostOf(vm))
	policy, ok := admissionPolicy(parent).(*types.ClusterFailoverResourcesAdmissionControlPolicy)
	if !ok {
		return nil
	}
	var totalCPU, totalMemory int64
	cpu, memory := cmp.Or(reservedCPU(vm), defaultReservedMhz), reservedMemory(vm)
	for _, id := range parent.Host {
		if host := get[hostObject](c, id); c.checkUsable(host) == nil {
			totalCPU, totalMemory = totalCPU+totalMhz(host), totalMemory+host.Summary.Hardware.MemorySize
			for _, other := range c.runningOn(host) {
				cpu, memory = cpu+cmp.Or(reservedCPU(other), defaultReservedMhz), memory+reservedMemory(other)
			}
		}
	}
	if (totalCPU-cpu)*100 < totalCPU*int64(policy.CpuFailoverResourcesPercent) ||
		(totalMemory-memory)*100 < totalMemory*int64(policy.MemoryFailoverResourcesPercent) {
		return refuse(new(types.InsufficientFailoverResourcesFault), "%s would use capacity that is reserved for HA", vm.Name)
	}
	return nil
}

// recoverHost brings a failed host back. It has rebooted, so the VMs that were left on it are off.
func (c *call) recoverHost(host *hostObject) *refusal {
	if stateOf(host) != hostStates["notResponding"] {
		return refuse(new(types.InvalidState), "host %s has not failed", host.Name)
	}
	c.setHostState(host, hostStates["connected"])
	return each(c.runningOn(host), func(vm *vmObject) *refusal {
		_, why := c.powerOff(&types.PowerOffVM_Task{This: vm.Self})
		return why
	})
}

// admissionPolicy returns nil unless HA and its admission control are on.
func admissionPolicy(of *cluster) types.BaseClusterDasAdmissionControlPolicy {
	if of == nil {
		return nil
	}
	if das := configOf(of).DasConfig; isSet(das.Enabled) && isSet(das.AdmissionControlEnabled) {
		return das.AdmissionControlPolicy
	}
	return nil
}

// failoverHosts returns the hosts that admission control keeps empty for HA.
func failoverHosts(of *cluster) []ref {
	if policy, ok := admissionPolicy(of).(*types.ClusterFailoverHostAdmissionControlPolicy); ok {
		return policy.FailoverHosts
	}
	return nil
}

// checkAdmission refuses to start a VM on a dedicated failover host, or to migrate a running one there.
func (c *call) checkAdmission(host *hostObject) *refusal {
	if slices.Contains(failoverHosts(c.clusterOf(host)), host.Self) {
		return refuse(&types.DisallowedOperationOnFailoverHost{Host: host.Self, Hostname: host.Name},
			"host %s is a dedicated failover host", host.Name)
	}
	return nil
}

func (c *call) dedicateToFailover(host *hostObject, dedicated bool) error {
	parent := c.clusterOf(host)
	if parent == nil {
		return errors.New("a standalone host has no HA")
	}
	hosts := without(failoverHosts(parent), host.Self)
	if dedicated {
		hosts = append(hosts, host.Self)
	}
	config := copyConfig(parent)
	config.DasConfig.Enabled, config.DasConfig.AdmissionControlEnabled = types.NewBool(true), types.NewBool(true)
	config.DasConfig.AdmissionControlPolicy = &types.ClusterFailoverHostAdmissionControlPolicy{FailoverHosts: hosts}
	c.setConfig(parent, config)
	return nil
}
