package main

import (
	"cmp"

	"github.com/vmware/govmomi/vim25/types"
)

func (c *call) powerOn(req *types.PowerOnVM_Task) (any, *refusal) {
	vm, why := find[vmObject](c, req.This)
	if why != nil {
		return nil, why
	}
	if !isRunning(vm) && !vm.Config.Template { // the simulator refuses those two itself
		if why := c.admit(vm); why != nil {
			return nil, why
		}
	}
	_, why = c.await(vm.PowerOnVMTask(c.ctx, req))
	c.recountMemory(c.hostOf(vm))
	return nil, why
}

// admit checks that a VM may start where it is. If only a rule objects and DRS is automated, it moves the VM first.
func (c *call) admit(vm *vmObject) *refusal {
	host := c.hostOf(vm)
	if why := cmp.Or(checkUsable(host), c.checkRoom(host, vm)); why != nil {
		return why
	}
	if !c.isAutomated(vm) {
		return c.checkRules(vm, host, blocksPowerOn)
	}

	var why *refusal
	// DRS honours every rule if it can, and gives up the mere preferences if it cannot.
	for _, counts := range []ruleFilter{anyRule, blocksPowerOn} {
		if why = c.checkRules(vm, host, counts); why == nil {
			return nil
		}
		better, none := c.firstHost(c.clusterOf(host).Host, func(other *hostObject) *refusal {
			return cmp.Or(
				c.checkHome(other, vm.Datastore, vm.Config.Hardware.Device),
				c.checkRoom(other, vm),
				c.checkRules(vm, other, counts))
		})
		if none == nil {
			from := c.whereabouts(vm)
			c.moveToHost(vm, better, get[poolObject](c, *vm.ResourcePool))
			c.post(&types.DrsVmMigratedEvent{VmMigratedEvent: c.migration(vm, from)})
			return nil
		}
	}
	return why
}

// isAutomated says whether DRS chooses the VM's host at power-on.
func (c *call) isAutomated(vm *vmObject) bool {
	parent := c.clusterOf(c.hostOf(vm))
	if parent == nil {
		return false
	}
	config := configOf(parent)
	enabled, behavior := isSet(config.DrsConfig.Enabled), config.DrsConfig.DefaultVmBehavior
	for _, override := range config.DrsVmConfig {
		if override.Key == vm.Self && isSet(config.DrsConfig.EnableVmBehaviorOverrides) {
			enabled = enabled && (override.Enabled == nil || *override.Enabled)
			behavior = cmp.Or(override.Behavior, behavior)
		}
	}
	return enabled && behavior != types.DrsBehaviorManual
}

// powerOnMany exists so that the datacenter's method is no way around the checks.
func (c *call) powerOnMany(req *types.PowerOnMultiVM_Task) (any, *refusal) {
	var result types.ClusterPowerOnVmResult
	for _, vm := range req.Vm {
		task := c.startTask(taskKinds["PowerOnVM_Task"], vm, &types.PowerOnVM_Task{This: vm}, fault{})
		result.Attempted = append(result.Attempted, types.ClusterAttemptedVmInfo{Vm: vm, Task: &task})
	}
	return result, nil
}

func (c *call) powerOff(req *types.PowerOffVM_Task) (any, *refusal) {
	vm, why := c.reachableVM(req.This)
	if why != nil {
		return nil, why
	}
	_, why = c.await(vm.PowerOffVMTask(c.ctx, req))
	c.recountMemory(c.hostOf(vm))
	return nil, why
}
