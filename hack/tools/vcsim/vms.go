package main

import (
	"cmp"
	"slices"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

func (c *call) create(req *types.CreateVM_Task) (any, *refusal) {
	folder, noFolder := find[simulator.Folder](c, req.This)
	pool, noPool := find[poolObject](c, req.Pool)
	devices, badDevice := changeDevices(nil, req.Config.DeviceChange)
	if why := cmp.Or(noFolder, noPool, badDevice); why != nil {
		return nil, why
	}
	var path object.DatastorePath
	path.FromString(cmp.Or(req.Config.Files, new(types.VirtualMachineFileInfo)).VmPathName)
	home := named[dsObject](c, path.Datastore, c.datacenterOf(pool).Datastore)
	if home == nil {
		return nil, refuse(&types.InvalidDatastore{Name: path.Datastore}, "there is no datastore %q", path.Datastore)
	}
	host, why := c.cloneHost(req.Host, pool, func(host *hostObject) *refusal {
		return c.checkHome(host, []ref{home.Self}, devices)
	})
	if why != nil {
		return nil, why
	}
	vm, why := c.createVM(req.Config, devices, folder, pool, host, home)
	if why != nil {
		return nil, why
	}
	return vm.Self, nil
}

// createVM has the simulator make a VM on a host that has been checked: it panics on one that lacks a datastore.
func (c *call) createVM(
	config types.VirtualMachineConfigSpec, devices []types.BaseVirtualDevice,
	folder *simulator.Folder, pool *poolObject, host *hostObject, home *dsObject,
) (*vmObject, *refusal) {
	config.Files = &types.VirtualMachineFileInfo{VmPathName: rootOf(home)}
	// The simulator derives both from the path, which repeats across datacenters and when a name is used again.
	config.Uuid, config.InstanceUuid = cmp.Or(config.Uuid, newUUID()), cmp.Or(config.InstanceUuid, newUUID())
	config.DeviceChange = nil
	for _, device := range devices {
		change := &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationAdd, Device: device}
		if _, ok := device.(*types.VirtualDisk); ok {
			change.FileOperation = types.VirtualDeviceConfigSpecFileOperationCreate
		}
		config.DeviceChange = append(config.DeviceChange, change)
	}

	made, why := c.await(folder.CreateVMTask(c.ctx, &types.CreateVM_Task{Config: config, Pool: pool.Self, Host: &host.Self}))
	if why != nil {
		return nil, why
	}
	vm := get[vmObject](c, made.(ref))
	// pyvmomi cannot parse a runtime in which these are empty.
	for _, runtime := range []string{"runtime.", "summary.runtime."} {
		c.set(vm, runtime+"faultToleranceState", types.VirtualMachineFaultToleranceStateNotConfigured)
		c.set(vm, runtime+"recordReplayState", types.VirtualMachineRecordReplayStateInactive)
	}
	c.set(vm, "summary.config.memoryReservation", int32(reservedMemory(vm)/mebibyte))
	c.set(host, "vm", slices.Clone(host.Vm))
	c.settleStorage(vm, vm.Datastore)
	return vm, nil
}

func (c *call) markAsTemplate(vm *vmObject) {
	pool := get[poolObject](c, *vm.ResourcePool)
	c.set(pool, "vm", without(pool.Vm, vm.Self))
	c.ctx.WithLock(vm, func() { vm.MarkAsTemplate(&types.MarkAsTemplate{This: vm.Self}) })
	c.settleStorage(vm, vm.Datastore)
}

// reachableVM resolves the subject of a task. vCenter can do nothing with a VM whose host it has lost.
func (c *call) reachableVM(id ref) (*vmObject, *refusal) {
	vm, why := find[vmObject](c, id)
	if why != nil {
		return nil, why
	}
	return vm, checkConnected(c.hostOf(vm))
}

func (c *call) reconfigureVM(req *types.ReconfigVM_Task) (any, *refusal) {
	vm, why := c.reachableVM(req.This)
	if why != nil {
		return nil, why
	}
	devices, why := changeDevices(vm.Config.Hardware.Device, req.Spec.DeviceChange)
	if why != nil {
		return nil, why
	}
	host := c.hostOf(vm)
	if why := c.checkNetworks(host, devices); why != nil {
		return nil, why
	}
	for _, d := range disksOf(devices) {
		var path object.DatastorePath
		if path.FromString(d.backing.FileName) && named[dsObject](c, path.Datastore, host.Datastore) == nil {
			return nil, refuse(&types.InvalidDatastore{Name: path.Datastore},
				"host %s cannot reach datastore %s", host.Name, path.Datastore)
		}
	}

	before := slices.Clone(vm.Datastore)
	_, why = c.await(vm.ReconfigVMTask(c.ctx, req))
	c.set(vm, "summary.config.memoryReservation", int32(reservedMemory(vm)/mebibyte))
	c.settleStorage(vm, before)
	c.recountMemory(host)
	return nil, why
}

func (c *call) destroy(req *types.Destroy_Task) (any, *refusal) {
	vm, why := c.reachableVM(req.This)
	if why != nil {
		return nil, why
	}
	datastores := slices.Clone(vm.Datastore)
	if _, why := c.await(vm.DestroyTask(c.ctx, req)); why != nil {
		return nil, why
	}
	c.awaitNewest() // it deletes the files, and would read the datastore while we write to it
	c.forget(vm, datastores)
	return nil, nil
}

func (c *call) unregister(req *types.UnregisterVM) reply {
	vm, why := find[vmObject](c, req.This)
	if why = cmp.Or(why, c.checkIdle(req.This)); why != nil {
		return why.reply()
	}
	answer := replyOf(vm.UnregisterVM(c.ctx, req))
	if answer.fault == nil {
		c.forget(vm, vm.Datastore)
	}
	return answer
}

// forget does what the simulator leaves undone when a VM has gone.
func (c *call) forget(vm *vmObject, datastores []ref) {
	host := c.hostOf(vm)
	c.set(host, "vm", slices.Clone(host.Vm))
	c.leaveCluster(vm, c.clusterOf(host))
	delete(c.guests, vm.Self)
	for _, id := range datastores {
		c.recountSpace(get[dsObject](c, id))
	}
}
