package main

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

type (
	vmObject   = simulator.VirtualMachine
	hostObject = simulator.HostSystem
	poolObject = simulator.ResourcePool
	dsObject   = simulator.Datastore
	cluster    = simulator.ClusterComputeResource
)

// find resolves a reference that a client sent.
func find[T any](c *call, id ref) (*T, *refusal) {
	if found, ok := any(c.ctx.Map.Get(id)).(*T); ok {
		return found, nil
	}
	return nil, refuse(&types.ManagedObjectNotFound{Obj: id}, "%s does not exist, or is of the wrong type", id)
}

// get resolves a reference that the inventory itself holds.
func get[T any](c *call, id ref) *T {
	return any(c.ctx.Map.Get(id)).(*T)
}

func named[T any](c *call, name string, among []ref) *T {
	found, _ := any(c.ctx.Map.FindByName(name, among)).(*T)
	return found
}

func isVM(id ref) bool { return id.Type == "VirtualMachine" }

func isRunning(vm *vmObject) bool {
	return vm.Runtime.PowerState == types.VirtualMachinePowerStatePoweredOn
}

func isSet(flag *bool) bool { return flag != nil && *flag }

func (c *call) hostOf(vm *vmObject) *hostObject { return get[hostObject](c, *vm.Runtime.Host) }

// clusterOf returns nil for a standalone host.
func (c *call) clusterOf(host *hostObject) *cluster {
	parent, _ := find[cluster](c, *host.Parent)
	return parent
}

// computeResource returns what a cluster and a standalone host's parent have in common.
func (c *call) computeResource(id ref) *mo.ComputeResource {
	if found, why := find[cluster](c, id); why == nil {
		return &found.ComputeResource
	}
	return get[mo.ComputeResource](c, id)
}

// datacenterOf returns nil for what lies above the datacenters.
func (c *call) datacenterOf(entity mo.Entity) *simulator.Datacenter {
	for entity != nil && entity.Entity().Parent != nil {
		if datacenter, ok := entity.(*simulator.Datacenter); ok {
			return datacenter
		}
		entity, _ = c.ctx.Map.Get(*entity.Entity().Parent).(mo.Entity)
	}
	return nil
}

// set changes a property and tells those who wait for updates.
func (c *call) set(object mo.Reference, path string, value any) {
	c.ctx.Map.AtomicUpdate(c.ctx, object, []types.PropertyChange{{Name: path, Val: value}})
}

// with and without copy, since an update that is still queued for a client may share the list.
func with(list []ref, id ref) []ref {
	if slices.Contains(list, id) {
		return list
	}
	return append(slices.Clone(list), id)
}

func without(list []ref, id ref) []ref {
	return slices.DeleteFunc(slices.Clone(list), func(other ref) bool { return other == id })
}

// escapeName returns a VM's name as vCenter stores it.
var escapeName = strings.NewReplacer("%", "%25", "/", "%2f", `\`, "%5c").Replace

func newUUID() string {
	var b [16]byte
	rand.Read(b[:])
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
