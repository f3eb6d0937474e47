package main

import (
	"slices"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// drainPace is the time between two steps of a drain. A step is one migration.
const drainPace = 200 * time.Millisecond

// drain is a host on its way into maintenance. Its task runs until no VM does, and never gives up by itself.
type drain struct {
	host    *hostObject
	request *types.EnterMaintenanceMode_Task
	task    *simulator.Task
}

func (c *call) enterMaintenance(req *types.EnterMaintenanceMode_Task) (any, *refusal) {
	host, why := find[hostObject](c, req.This)
	if why != nil {
		return nil, why
	}
	if why := c.checkUsable(host); why != nil {
		return nil, why
	}
	return &drain{host: host, request: req}, nil
}

func (c *call) exitMaintenance(req *types.ExitMaintenanceMode_Task) (any, *refusal) {
	if host, why := find[hostObject](c, req.This); why == nil && !host.Runtime.InMaintenanceMode {
		return nil, refuse(new(types.InvalidState), "host %s is not in maintenance mode", host.Name)
	}
	return c.switchHost(req.This, "connected")
}

func (c *call) isDraining(host *hostObject) bool {
	d := c.drains[host.Self]
	return d != nil && !hasEnded(d.task)
}

func (c *call) beginDrain(d *drain, task *simulator.Task) {
	d.task, c.drains[d.host.Self] = task, d
	c.set(task, "info.cancelable", true)
	if len(c.runningOn(d.host)) == 0 {
		c.advance(d)
		return
	}
	go func() {
		for ended := false; !ended; {
			time.Sleep(drainPace)
			c.locked(func() {
				if ended = hasEnded(task); !ended {
					c.ownCall().advance(d)
				}
			})
		}
	}()
}

func (c *call) advance(d *drain) {
	running := c.runningOn(d.host)
	patience := time.Duration(d.request.Timeout) * time.Second
	switch lost := checkConnected(d.host); {
	case lost != nil:
		c.finish(d.task, nil, lost)
	case len(running) == 0:
		if isSet(d.request.EvacuatePoweredOffVms) {
			c.evacuateStopped(d.host)
		}
		c.setHostState(d.host, hostStates["maintenance"])
		c.finish(d.task, nil, nil)
	case patience > 0 && time.Since(*d.task.Info.StartTime) > patience:
		c.finish(d.task, nil, refuse(new(types.Timedout), "VMs still run on host %s", d.host.Name))
	default:
		_ = slices.ContainsFunc(running, func(vm *vmObject) bool {
			return c.migrateByDRS(vm, anyRule) || c.migrateByDRS(vm, isMandatory)
		})
	}
}

// evacuateStopped moves the VMs that are off. Rules do not bind those until they start.
func (c *call) evacuateStopped(host *hostObject) {
	for _, id := range host.Vm {
		vm := get[vmObject](c, id)
		if vm.Config.Template || c.drsMode(vm) != types.DrsBehaviorFullyAutomated {
			continue
		}
		target, why := c.firstHost(c.clusterOf(host).Host, func(other *hostObject) *refusal {
			return c.checkHome(other, vm.Datastore, vm.Config.Hardware.Device)
		})
		if why == nil {
			c.shift(vm, target, byDRS)
		}
	}
}
