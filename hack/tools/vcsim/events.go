package main

import (
	_ "unsafe" // for go:linkname

	"github.com/vmware/govmomi/vim25/types"
)

// historyLength is how many events the simulator keeps. Its 1,000 last for about a hundred VMs, and end-to-end tests
// judge a whole run from them. It has no setting for this; a test notices if an upgrade of govmomi breaks the link.
//
//go:linkname historyLength github.com/vmware/govmomi/simulator.maxPageSize
var historyLength int

func init() { historyLength = 100_000 }

// widenEventQuery lifts the simulator's default of ten events, which would drop the others without a word.
func widenEventQuery(req *types.QueryEvents) {
	if req.Filter.MaxCount == 0 {
		req.Filter.MaxCount = int32(historyLength)
	}
}

func (c *call) post(event types.BaseEvent) {
	manager := c.ctx.Map.EventManager()
	c.ctx.WithLock(manager, func() { manager.PostEvent(c.ctx, &types.PostEvent{EventToPost: event}) })
}

// whereabouts describes a VM where it is now.
func (c *call) whereabouts(vm *vmObject) types.VmEvent {
	name := func(name string) types.EntityEventArgument { return types.EntityEventArgument{Name: name} }
	host := c.hostOf(vm)
	parent, datacenter, home := c.computeResource(*host.Parent), c.datacenterOf(host), c.homeOf(vm)
	return types.VmEvent{Event: types.Event{
		Vm:              &types.VmEventArgument{EntityEventArgument: name(vm.Name), Vm: vm.Self},
		Host:            &types.HostEventArgument{EntityEventArgument: name(host.Name), Host: host.Self},
		ComputeResource: &types.ComputeResourceEventArgument{EntityEventArgument: name(parent.Name), ComputeResource: parent.Self},
		Datacenter:      &types.DatacenterEventArgument{EntityEventArgument: name(datacenter.Name), Datacenter: datacenter.Self},
		Ds:              &types.DatastoreEventArgument{EntityEventArgument: name(home.Name), Datastore: home.Self},
	}}
}

func (c *call) migration(vm *vmObject, from types.VmEvent) types.VmMigratedEvent {
	return types.VmMigratedEvent{
		VmEvent:          c.whereabouts(vm),
		SourceHost:       *from.Host,
		SourceDatacenter: from.Datacenter,
		SourceDatastore:  from.Ds,
	}
}

func (c *call) relocation(vm *vmObject, from types.VmEvent) *types.VmRelocatedEvent {
	return &types.VmRelocatedEvent{
		VmRelocateSpecEvent: types.VmRelocateSpecEvent{VmEvent: c.whereabouts(vm)},
		SourceHost:          *from.Host,
		SourceDatacenter:    from.Datacenter,
		SourceDatastore:     from.Ds,
	}
}
