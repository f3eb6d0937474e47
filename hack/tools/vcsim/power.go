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
	if _, why = c.await(vm.PowerOnVMTask(c.ctx, req)); why == nil {
		c.notePower(vm, poweredOn, c.ctx.Session.UserName)
	}
	return nil, why
}

// admit checks that a VM may start where it is. If only a rule or HA objects and DRS is automated, it moves the VM first.
func (c *call) admit(vm *vmObject) *refusal {
	host := c.hostOf(vm)
	if why := cmp.Or(c.checkHome(host, vm.Datastore, nil), c.checkRoom(host, vm), c.checkFailoverCapacity(vm)); why != nil {
		return why
	}
	if mode := c.drsMode(vm); mode == "" || mode == types.DrsBehaviorManual {
		return cmp.Or(c.checkAdmission(host), c.checkRules(vm, host, blocksPowerOn))
	}

	var why *refusal
	// DRS honours every rule if it can, and gives up the mere preferences if it cannot.
	for _, counts := range []ruleFilter{anyRule, blocksPowerOn} {
		if why = cmp.Or(c.checkAdmission(host), c.checkRules(vm, host, counts)); why == nil {
			return nil
		}
		better, none := c.firstHost(c.drsTargets(c.clusterOf(host)), func(other *hostObject) *refusal {
			return c.checkFit(vm, other, counts)
		})
		if none == nil {
			c.shift(vm, better, byDRS)
			return nil
		}
	}
	return why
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
	return nil, c.stopVM(vm, poweredOff, c.ctx.Session.UserName)
}

func (c *call) stopVM(vm *vmObject, how, by string) *refusal {
	_, why := c.await(vm.PowerOffVMTask(c.ctx, &types.PowerOffVM_Task{This: vm.Self}))
	if why == nil {
		c.notePower(vm, how, by)
	}
	return why
}

// notePower enters a change of power in the journal, and updates what depends on it.
func (c *call) notePower(vm *vmObject, change, by string) {
	host := c.hostOf(vm)
	c.journal.power = append(c.journal.power, powerChange{c.datacenterOf(host).Name, vm.Name, host.Name, change, by})
	c.followPower(vm)
	c.recountMemory(host)
}
