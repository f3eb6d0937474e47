package main

import (
	"errors"
	"slices"

	"github.com/vmware/govmomi/vim25/types"
)

// withholding replaces the privileges that a user lacks.
type withholding struct {
	User     string   `json:"user"`
	Withheld []string `json:"withheld"`
	On       []string `json:"on"` // ids of objects; empty: all
}

func (c *call) withhold(order *withholding) error {
	if order.User == "" {
		return errors.New("user is needed")
	}
	c.withheld[order.User] = order
	return nil
}

func (c *call) lacks(user, privilege string, on ref) bool {
	w := c.withheld[user]
	return w != nil && slices.Contains(w.Withheld, privilege) && (len(w.On) == 0 || slices.Contains(w.On, on.Value))
}

type need struct {
	privilege string
	on        ref
}

// authorize fails the call itself, as vCenter does: no task is made.
func (c *call) authorize(request any) *refusal {
	for _, n := range c.needs(request) {
		if c.lacks(c.ctx.Session.UserName, n.privilege, n.on) {
			return refuse(&types.NoPermission{Object: &n.on, PrivilegeId: n.privilege},
				"Permission to perform this operation was denied.")
		}
	}
	return nil
}

func (c *call) needs(request any) []need {
	switch req := request.(type) {
	case *types.ReconfigureComputeResource_Task:
		return []need{{"Host.Inventory.EditCluster", req.This}}
	case *types.CreateVM_Task:
		return []need{{"VirtualMachine.Inventory.Create", req.This}}
	case *types.ShutdownGuest:
		return []need{{"VirtualMachine.Interact.PowerOff", req.This}}
	case *types.CheckRelocate_Task:
		return []need{{"Resource.QueryVMotion", req.Vm}}
	case *types.RelocateVM_Task:
		if vm, why := find[vmObject](c, req.This); why == nil {
			return relocationNeeds(vm, &req.Spec)
		}
	}
	return nil
}

func relocationNeeds(vm *vmObject, spec *types.VirtualMachineRelocateSpec) []need {
	needs := []need{{"Resource.ColdMigrate", vm.Self}}
	if isRunning(vm) {
		needs = append(needs, need{"Resource.HotMigrate", vm.Self})
	}
	if spec.Pool != nil { // even the one that it is in
		needs = append(needs, need{"Resource.AssignVMToPool", *spec.Pool})
		if vm.ResourcePool == nil || *spec.Pool != *vm.ResourcePool {
			needs = append(needs, need{"Resource.AssignVMToPool", vm.Self})
		}
	}
	if vm.Config.KeyId != nil {
		needs = append(needs, need{"Cryptographer.Migrate", vm.Self})
	}
	if spec.Datastore != nil && !slices.Equal(vm.Datastore, []ref{*spec.Datastore}) {
		needs = append(needs, need{"Datastore.AllocateSpace", *spec.Datastore})
	}
	for _, d := range disksOf(vm.Config.Hardware.Device) {
		if target, _ := diskTarget(spec, d.Key); target != nil && *target != *d.backing.Datastore {
			needs = append(needs, need{"Datastore.AllocateSpace", *target})
		}
	}
	for _, change := range spec.DeviceChange {
		if card, ok := change.GetVirtualDeviceConfigSpec().Device.(types.BaseVirtualEthernetCard); ok {
			on := vm.Self
			backing, ok := card.GetVirtualEthernetCard().Backing.(*types.VirtualEthernetCardNetworkBackingInfo)
			if ok && backing.Network != nil {
				on = *backing.Network
			}
			needs = append(needs, need{"Network.Assign", on})
		}
	}
	return needs
}

func (c *call) grants(user string, entities []ref, privileges []string) (grants []types.EntityPrivilege) {
	for _, entity := range entities {
		grant := types.EntityPrivilege{Entity: entity}
		for _, id := range privileges {
			grant.PrivAvailability = append(grant.PrivAvailability,
				types.PrivilegeAvailability{PrivId: id, IsGranted: !c.lacks(user, id, entity)})
		}
		grants = append(grants, grant)
	}
	return grants
}

func (c *call) hasPrivilegeOnEntity(req *types.HasPrivilegeOnEntity) reply {
	// govmomi's type of this name drops every false from the list.
	type HasPrivilegeOnEntityResponse struct {
		Returnval []bool `xml:"returnval"`
	}
	var response HasPrivilegeOnEntityResponse
	for _, id := range req.PrivId {
		response.Returnval = append(response.Returnval, !c.lacks(c.ctx.Session.UserName, id, req.Entity))
	}
	return reply{Res: response}
}
