package main

import (
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Who moved a VM, where it was no user.
const (
	byDRS   = "drs"
	byHA    = "ha"
	byForce = "force"
)

// How a VM's power changed.
const (
	poweredOn     = "powerOn"
	poweredOff    = "powerOff"
	guestShutdown = "guestShutdown"
)

// journal is what has happened, oldest first, and by name: the objects may be gone when a test asks.
type journal struct {
	migrations []migration
	writes     []write
	power      []powerChange
}

type powerChange struct {
	Datacenter string `json:"datacenter"`
	VM         string `json:"vm"`
	Host       string `json:"host"`
	Change     string `json:"change"`
	By         string `json:"by"`
}

type migration struct {
	Datacenter string `json:"datacenter"`
	VM         string `json:"vm"`
	Source     string `json:"source"`
	Target     string `json:"target"`
	Running    bool   `json:"running"`
	By         string `json:"by"`
}

// write is a call that asks for a guest's shutdown or for a task other than a check, whether or not it was then refused.
type write struct {
	Datacenter string `json:"datacenter"`
	Method     string `json:"method"`
	Object     string `json:"object"`
	By         string `json:"by"`
}

func (c *call) noteWrite(method string, subject ref, user string) {
	entity, ok := c.ctx.Map.Get(subject).(mo.Entity)
	if ok && entity.Entity().Parent != nil && (strings.HasSuffix(method, "_Task") || method == "ShutdownGuest") {
		entry := write{Method: method, Object: entity.Entity().Name, By: user}
		if datacenter := c.datacenterOf(entity); datacenter != nil {
			entry.Datacenter = datacenter.Name
		}
		c.journal.writes = append(c.journal.writes, entry)
	}
}

// shift puts a VM on a host without any check. It keeps its pool unless the host lies behind another.
func (c *call) shift(vm *vmObject, host *hostObject, by string) {
	from, pool := c.whereabouts(vm), get[poolObject](c, *vm.ResourcePool)
	if pool.Owner != *host.Parent {
		pool = get[poolObject](c, *c.computeResource(*host.Parent).ResourcePool)
	}
	c.moveToHost(vm, host, pool)
	c.noteMove(vm, from, by)
}

// noteMove enters a move in the journal, and posts the event that vCenter has for it.
func (c *call) noteMove(vm *vmObject, from types.VmEvent, by string) {
	c.journal.migrations = append(c.journal.migrations,
		migration{from.Datacenter.Name, vm.Name, from.Host.Name, c.hostOf(vm).Name, isRunning(vm), by})
	migrated := c.migration(vm, from)
	switch {
	case by == byDRS:
		c.post(&types.DrsVmMigratedEvent{VmMigratedEvent: migrated})
	case by == byHA:
		started := types.VmPoweredOnEvent{VmEvent: migrated.VmEvent}
		c.post(&types.VmRestartedOnAlternateHostEvent{VmPoweredOnEvent: started, SourceHost: *from.Host})
	case isRunning(vm):
		c.post(&migrated)
	default:
		c.post(c.relocation(vm, from))
	}
}

func (j *journal) of(datacenter string) map[string]any {
	return map[string]any{
		"migrations": slices.DeleteFunc(append([]migration{}, j.migrations...),
			func(m migration) bool { return m.Datacenter != datacenter }),
		"writes": slices.DeleteFunc(append([]write{}, j.writes...),
			func(w write) bool { return w.Datacenter != datacenter }),
		"power": slices.DeleteFunc(append([]powerChange{}, j.power...),
			func(p powerChange) bool { return p.Datacenter != datacenter }),
	}
}
