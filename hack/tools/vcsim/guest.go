package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/vmware/govmomi/vim25/types"
)

// shutdownTime is how long a guest takes to stop after it was asked to.
const shutdownTime = 300 * time.Millisecond

// The ways in which a guest can behave.
const (
	guestNormal       = "normal"
	guestNeverStops   = "neverStops"
	guestWithoutTools = "withoutTools"
)

// guest is the operating system of one VM.
type guest struct {
	behaviour string
	stopping  *shutdown // nil unless it was asked to stop since it last booted
}

type shutdown struct{ by string }

func (c *call) guestOf(vm *vmObject) *guest {
	if c.guests[vm.Self] == nil {
		c.guests[vm.Self] = &guest{behaviour: guestNormal}
	}
	return c.guests[vm.Self]
}

// shutdownGuest returns at once and has no task, so a client learns only from the power state that the guest stopped.
func (c *call) shutdownGuest(req *types.ShutdownGuest) reply {
	vm, why := c.reachableVM(req.This)
	if why = cmp.Or(why, c.checkIdle(req.This)); why != nil {
		return why.reply()
	}
	if !isRunning(vm) {
		state := &types.InvalidPowerState{
			RequestedState: types.VirtualMachinePowerStatePoweredOn, ExistingState: vm.Runtime.PowerState,
		}
		return refuse(state, "%s is not powered on", vm.Name).reply()
	}
	g := c.guestOf(vm)
	if g.behaviour == guestWithoutTools {
		return refuse(new(types.ToolsUnavailable), "VMware Tools is not running in %s", vm.Name).reply()
	}
	c.post(&types.VmGuestShutdownEvent{VmEvent: c.whereabouts(vm)})
	if g.stopping == nil {
		g.stopping = &shutdown{by: c.ctx.Session.UserName}
		go c.stopGuest(vm.Self, g, g.stopping)
	}
	return reply{Res: types.ShutdownGuestResponse{}}
}

// stopGuest tries until the VM is off or gone. A later boot is not stopped by an earlier request.
func (v *vCenter) stopGuest(id ref, g *guest, request *shutdown) {
	for ended := false; !ended; {
		time.Sleep(shutdownTime)
		v.locked(func() {
			c := v.ownCall()
			vm, gone := find[vmObject](c, id)
			if ended = gone != nil || g.stopping != request; ended {
				return
			}
			if g.behaviour != guestNeverStops && checkConnected(c.hostOf(vm)) == nil {
				c.stopVM(vm, guestShutdown, request.by)
				ended = true
			}
		})
	}
}

// followPower begins or ends the guest's run, after its VM was powered on, powered off or restarted.
func (c *call) followPower(vm *vmObject) {
	var booted any
	if isRunning(vm) {
		booted = time.Now()
	}
	c.set(vm, "runtime.bootTime", booted)
	c.set(vm, "summary.runtime.bootTime", booted)
	c.guestOf(vm).stopping = nil
	c.reportTools(vm)
}

func (c *call) reportTools(vm *vmObject) {
	status := types.VirtualMachineToolsRunningStatusGuestToolsNotRunning
	if isRunning(vm) && c.guestOf(vm).behaviour != guestWithoutTools {
		status = types.VirtualMachineToolsRunningStatusGuestToolsRunning
	}
	c.set(vm, "guest.toolsRunningStatus", string(status))
}

func (c *call) setGuest(s scene) (any, error) {
	if known := []string{guestNormal, guestNeverStops, guestWithoutTools}; !slices.Contains(known, s.Guest) {
		return nil, fmt.Errorf("guest: %q is not one of %q", s.Guest, known)
	}
	c.guestOf(s.vm).behaviour = s.Guest
	c.reportTools(s.vm)
	return nil, nil
}
