package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	defaultCPUs   = 32
	defaultMemory = 256 << 30
	cpuMhz        = 2500
)

func (c *call) applyHost(s *site, resource *mo.ComputeResource, spec *hostSpec) error {
	host, err := c.ensureHost(s, resource, spec)
	if err != nil {
		return err
	}
	for _, name := range spec.Datastores {
		datastore, err := c.ensureDatastore(s, datastoreSpec{Name: name})
		if err != nil {
			return err
		}
		c.mount(host, datastore)
	}
	for _, name := range spec.Networks {
		c.attach(host, c.networkNamed(s, name))
	}
	if err := c.ensureVMs(s, host, spec.VMs); err != nil {
		return err
	}
	if spec.State != "" {
		c.setHostState(host, hostStates[spec.State])
	}
	if spec.Version != "" {
		c.setHostVersion(host, spec.Version)
	}
	if spec.Quarantined != nil {
		c.set(host, "runtime.inQuarantineMode", *spec.Quarantined)
	}
	if spec.InaccessibleDatastores != nil {
		c.setLostMounts(host, spec.InaccessibleDatastores)
	}
	if spec.Failover != nil {
		if err := c.dedicateToFailover(host, *spec.Failover); err != nil {
			return err
		}
	}
	return c.tags.set(host.Self, spec.Tags)
}

func (c *call) ensureHost(s *site, resource *mo.ComputeResource, spec *hostSpec) (*hostObject, error) {
	host := named[hostObject](c, spec.Name, resource.Host)
	if slices.Contains(s.hosts, host) {
		return host, nil
	}
	if host == nil { // a standalone host comes with its compute resource
		target, why := find[cluster](c, resource.Self)
		if why != nil {
			return nil, errors.New("a standalone compute resource takes no second host")
		}
		// The simulator's AddHost takes the cluster's first network for the host, and panics if there is none.
		networks := target.Network
		c.set(target, "network", s.Network)
		added, why := c.await(target.AddHostTask(c.ctx, &types.AddHost_Task{Spec: types.HostConnectSpec{HostName: spec.Name}}))
		c.set(target, "network", networks)
		if why != nil {
			return nil, why.asError()
		}
		host = get[hostObject](c, added.(ref))
		c.set(target, "host", slices.Clone(target.Host))
	}

	s.hosts = append(s.hosts, host)
	c.ctx.WithLock(host, func() { equip(host, spec) })
	c.setHostState(host, hostStates["connected"])
	c.setHostVersion(host, defaultHostVersion)
	if spec.Datastores == nil {
		s.anyDatastore = append(s.anyDatastore, host)
		for _, id := range s.Datastore {
			c.mount(host, get[dsObject](c, id))
		}
	}
	if spec.Networks == nil {
		s.anyNetwork = append(s.anyNetwork, host)
		for _, id := range s.Network {
			if !slices.Contains(s.restricted, id) {
				c.attach(host, id)
			}
		}
	}
	c.announce(host.Self)
	return host, nil
}

// equip replaces what a new host has from the simulator's stock host, much of which all hosts share.
func equip(host *hostObject, spec *hostSpec) {
	cpus, memory := cmp.Or(spec.CPUs, defaultCPUs), int64(cmp.Or(spec.Memory, defaultMemory))
	host.Datastore, host.Network, host.Vm = nil, nil, nil
	host.Summary.QuickStats = types.HostListSummaryQuickStats{}

	summary := host.Summary.Hardware
	summary.NumCpuPkgs, summary.NumCpuCores, summary.NumCpuThreads = 1, cpus, cpus
	summary.CpuMhz, summary.MemorySize = cpuMhz, memory

	hardware := *host.Hardware
	host.Hardware = &hardware
	hardware.CpuInfo = types.HostCpuInfo{NumCpuPackages: 1, NumCpuCores: cpus, NumCpuThreads: cpus, Hz: cpuMhz * 1e6}
	hardware.MemorySize = memory

	hardware.PciDevice, host.Config.PciPassthruInfo = nil, nil
	for i, device := range spec.PCIDevices {
		id := fmt.Sprintf("0000:%02x:00.0", i+1)
		// vSphere's ids are signed, so those from 0x8000 up read as negative numbers.
		hardware.PciDevice = append(hardware.PciDevice,
			types.HostPciDevice{Id: id, VendorId: int16(device.VendorID), DeviceId: int16(device.DeviceID)})
		host.Config.PciPassthruInfo = append(host.Config.PciPassthruInfo, &types.HostPciPassthruInfo{
			Id: id, DependentDevice: id, PassthruCapable: true, PassthruEnabled: true, PassthruActive: true,
		})
	}
	host.Config.SharedPassthruGpuTypes = spec.VGPUProfiles
}

// ensureVMs starts VMs without asking whether they fit: the inventory says that they already run.
func (c *call) ensureVMs(s *site, host *hostObject, specs []vmSpec) error {
	if len(specs) == 0 {
		return nil
	}
	if len(host.Datastore) == 0 {
		return errors.New("it has VMs and no datastore")
	}
	state := stateOf(host)
	c.setHostState(host, hostStates["connected"])
	defer c.setHostState(host, state)
	defer c.recountMemory(host)

	folder := get[simulator.Folder](c, s.VmFolder)
	for _, spec := range specs {
		if c.ctx.Map.FindByName(escapeName(spec.Name), folder.ChildEntity) != nil {
			continue
		}
		vm, why := c.createOn(folder, host, get[dsObject](c, host.Datastore[0]), spec, nil)
		if why == nil {
			_, why = c.await(vm.PowerOnVMTask(c.ctx, &types.PowerOnVM_Task{This: vm.Self}))
			c.followPower(vm)
		}
		if why != nil {
			return fmt.Errorf("VM %s: %w", spec.Name, why.asError())
		}
	}
	return nil
}
