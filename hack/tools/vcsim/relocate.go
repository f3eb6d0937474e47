package main

import (
	"cmp"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// move is a relocation that has passed every check.
type move struct {
	host    *hostObject
	pool    *poolObject
	home    *dsObject
	devices []types.BaseVirtualDevice // with the disks where they will be
}

func (c *call) relocate(req *types.RelocateVM_Task) (any, *refusal) {
	vm, why := find[vmObject](c, req.This)
	if why != nil {
		return nil, why
	}
	planned, why := c.planMove(vm, &req.Spec)
	if why != nil {
		return nil, why
	}

	if id := req.Spec.Folder; id != nil && *id != *vm.Parent {
		into := &types.MoveIntoFolder_Task{List: []ref{vm.Self}}
		if _, why := c.await(get[simulator.Folder](c, *id).MoveIntoFolderTask(c.ctx, into)); why != nil {
			return nil, why
		}
	}
	from := c.whereabouts(vm)
	c.moveToHost(vm, planned.host, planned.pool)
	c.moveFiles(vm, planned)
	c.noteMove(vm, from, c.ctx.Session.UserName)
	if len(req.Spec.DeviceChange) > 0 {
		spec := types.VirtualMachineConfigSpec{DeviceChange: req.Spec.DeviceChange}
		return c.reconfigureVM(&types.ReconfigVM_Task{This: vm.Self, Spec: spec})
	}
	return nil, nil
}

// checkRelocate succeeds, and reports in its result what relocate would refuse.
func (c *call) checkRelocate(req *types.CheckRelocate_Task) (any, *refusal) {
	vm, why := find[vmObject](c, req.Vm)
	if why != nil {
		return nil, why
	}
	result := types.CheckResult{Vm: &vm.Self, Host: req.Spec.Host}
	_, why = c.planMove(vm, &req.Spec)
	if why = cmp.Or(c.checkIdle(vm.Self), why); why != nil {
		result.Error = append(result.Error, why.localized())
	}
	return types.ArrayOfCheckResult{CheckResult: []types.CheckResult{result}}, nil
}

func (c *call) planMove(vm *vmObject, spec *types.VirtualMachineRelocateSpec) (*move, *refusal) {
	if why := checkConnected(c.hostOf(vm)); why != nil {
		return nil, why
	}
	if vm.Config.Template {
		return nil, refuse(new(types.NotSupported), "%s is a template", vm.Name)
	}
	pool, why := find[poolObject](c, *cmp.Or(spec.Pool, vm.ResourcePool))
	if why != nil {
		return nil, why
	}
	if c.datacenterOf(pool) != c.datacenterOf(vm) {
		return nil, refuse(new(types.NotSupported), "moves between datacenters are not simulated")
	}
	if spec.Folder != nil {
		if _, why := find[simulator.Folder](c, *spec.Folder); why != nil {
			return nil, why
		}
	}
	home, why := find[dsObject](c, *cmp.Or(spec.Datastore, &c.homeOf(vm).Self))
	if why != nil {
		return nil, why
	}
	devices, why := c.planDisks(vm, spec)
	if why != nil {
		return nil, why
	}
	changed, why := changeDevices(devices, spec.DeviceChange)
	if why != nil {
		return nil, why
	}

	after := footprintOf(home.Self, devices)
	host, why := c.moveHost(vm, spec, pool, func(host *hostObject) *refusal {
		why := cmp.Or(c.checkHome(host, after.datastores(), changed), checkHardwareVersion(host, vm.Config.Version))
		if why != nil || !isRunning(vm) {
			return why
		}
		return cmp.Or(checkMigratable(vm), c.checkAdmission(host), c.checkRoom(host, vm), c.checkRules(vm, host, isMandatory))
	})
	if why != nil {
		return nil, why
	}
	if why := c.checkSpace(footprintOf(c.homeOf(vm).Self, vm.Config.Hardware.Device), after); why != nil {
		return nil, why
	}
	return &move{host, pool, home, devices}, nil
}

func (c *call) moveHost(
	vm *vmObject, spec *types.VirtualMachineRelocateSpec, pool *poolObject, check func(*hostObject) *refusal,
) (*hostObject, *refusal) {
	owner, standalone := find[cluster](c, pool.Owner)
	withoutDRS := standalone == nil && !isSet(configOf(owner).DrsConfig.Enabled)
	// The reference refuses a pool in any live move into a cluster without DRS. Taken that widely, no VM could ever be
	// migrated into such a cluster, so this applies it to moves within one.
	if spec.Pool != nil && withoutDRS && isRunning(vm) && pool.Owner == *c.hostOf(vm).Parent {
		return nil, invalid("spec.pool", "a running VM takes no pool, because DRS is off in %s", owner.Name)
	}
	if spec.Host == nil && spec.Pool != nil {
		if withoutDRS {
			return nil, invalid("spec.host", "a host is needed, because DRS is off in %s", owner.Name)
		}
		return c.firstHost(c.computeResource(pool.Owner).Host, check)
	}
	host, why := c.namedHost(*cmp.Or(spec.Host, vm.Runtime.Host), pool)
	if why != nil {
		return nil, why
	}
	return host, check(host)
}

// planDisks returns a copy of the VM's devices with each disk where the spec sends it.
func (c *call) planDisks(vm *vmObject, spec *types.VirtualMachineRelocateSpec) ([]types.BaseVirtualDevice, *refusal) {
	devices := copyDevices(vm.Config.Hardware.Device)
	for _, d := range disksOf(devices) {
		target, moveType := diskTarget(spec, d.Key)
		if target == nil {
			continue
		}
		datastore, why := find[dsObject](c, *target)
		if why != nil {
			return nil, why
		}
		parent := d.backing.Parent
		parentIsThere := parent != nil && parent.Datastore != nil && *parent.Datastore == *target

		var copyParent bool
		switch moveType {
		case types.VirtualMachineRelocateDiskMoveOptionsMoveChildMostDiskBacking:
		case types.VirtualMachineRelocateDiskMoveOptionsMoveAllDiskBackingsAndAllowSharing:
			copyParent = !parentIsThere
		case types.VirtualMachineRelocateDiskMoveOptionsMoveAllDiskBackingsAndDisallowSharing, "":
			copyParent = !parentIsThere || *d.backing.Datastore != *target
		case types.VirtualMachineRelocateDiskMoveOptionsMoveAllDiskBackingsAndConsolidate:
			copyParent = true
		default:
			return nil, invalid("spec.diskMoveType", "a move cannot use %s", moveType)
		}
		if copyParent {
			d.backing.Parent = nil // a disk with its own copy of the parent is modelled as one full disk
		}
		d.backing.Datastore, d.backing.FileName = &datastore.Self, onDatastore(d.backing.FileName, datastore)
	}
	return devices, nil
}

func (c *call) moveToHost(vm *vmObject, host *hostObject, pool *poolObject) {
	oldHost, oldPool := c.hostOf(vm), get[poolObject](c, *vm.ResourcePool)
	c.set(oldHost, "vm", without(oldHost.Vm, vm.Self))
	c.set(oldPool, "vm", without(oldPool.Vm, vm.Self))
	c.set(host, "vm", with(host.Vm, vm.Self))
	c.set(pool, "vm", with(pool.Vm, vm.Self))
	c.ctx.Map.AtomicUpdate(c.ctx, vm, []types.PropertyChange{
		{Name: "runtime.host", Val: host.Self},
		{Name: "summary.runtime.host", Val: host.Self},
		{Name: "resourcePool", Val: pool.Self},
	})
	c.followHost(vm)
	if *oldHost.Parent != *host.Parent {
		c.leaveCluster(vm, c.clusterOf(oldHost))
	}
	c.recountMemory(oldHost)
	c.recountMemory(host)
}

// moveFiles only renames: all datastores of a datacenter are one folder underneath.
func (c *call) moveFiles(vm *vmObject, planned *move) {
	before := slices.Clone(vm.Datastore)
	files := vm.Config.Files
	for _, path := range []*string{&files.VmPathName, &files.LogDirectory, &files.SnapshotDirectory, &files.SuspendDirectory} {
		*path = onDatastore(*path, planned.home)
	}
	c.ctx.WithLock(vm, func() {
		c.set(vm, "config.files", files)
		c.set(vm, "summary.config.vmPathName", files.VmPathName)
		c.set(vm, "config.hardware.device", planned.devices)
		// The simulator rebuilds the layout, and would panic on an old name that the new host cannot reach.
		vm.Layout, vm.LayoutEx = new(types.VirtualMachineFileLayout), new(types.VirtualMachineFileLayoutEx)
		vm.RefreshStorageInfo(c.ctx, nil)
	})
	c.settleStorage(vm, before)
}
