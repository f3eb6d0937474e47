package main

import (
	"github.com/vmware/govmomi/vim25/types"
)

// failHost cuts a host off. HA restarts its VMs in the same cluster, whatever the state of DRS.
//
// HA keeps every rule if it can. It never breaks a mandatory VM-host rule, and vCenter has an option for whether it may
// break VM-VM anti-affinity. A VM that finds no host stays where it was, and vCenter goes on showing it as running.
func (c *call) failHost(host *hostObject, restart, keepApart bool) {
	c.setHostState(host, hostStates["notResponding"])
	parent := c.clusterOf(host)
	if parent == nil || !restart {
		return
	}
	binding := func(rule types.BaseClusterRuleInfo) bool {
		return membersOf(rule) == nil && isMandatory(rule) || keepApart && keepsApart(rule)
	}
	for _, vm := range c.runningOn(host) {
		for _, counts := range []ruleFilter{anyRule, binding} {
			target, none := c.firstHost(parent.Host, func(other *hostObject) *refusal { return c.checkFit(vm, other, counts) })
			if none == nil {
				c.shift(vm, target, byHA)
				break
			}
		}
	}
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
