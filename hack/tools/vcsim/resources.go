package main

import (
	"slices"

	"github.com/vmware/govmomi/vim25/types"
)

func reservedCPU(vm *vmObject) int64 {
	if allocation := vm.Config.CpuAllocation; allocation != nil && allocation.Reservation != nil {
		return *allocation.Reservation
	}
	return 0
}

func totalMhz(host *hostObject) int64 {
	return int64(host.Summary.Hardware.CpuMhz) * int64(host.Summary.Hardware.NumCpuCores)
}

func (c *call) checkReservedCPU(host *hostObject, vm *vmObject) *refusal {
	unreserved := totalMhz(host)
	for _, other := range c.runningOn(host) {
		unreserved -= reservedCPU(other)
	}
	if wanted := reservedCPU(vm); wanted > unreserved {
		return refuse(&types.InsufficientCpuResourcesFault{Unreserved: unreserved, Requested: wanted},
			"%s reserves %d MHz, and host %s has %d left", vm.Name, wanted, host.Name, unreserved)
	}
	return nil
}

// checkMigratable refuses to migrate a running VM that has a passthrough device. A vGPU does not tie a VM to its host.
func checkMigratable(vm *vmObject) *refusal {
	for _, device := range vm.Config.Hardware.Device {
		switch device.GetVirtualDevice().Backing.(type) {
		case *types.VirtualPCIPassthroughDynamicBackingInfo, *types.VirtualPCIPassthroughDeviceBackingInfo:
			fault := &types.DisallowedMigrationDeviceAttached{Fault: types.LocalizedMethodFault{Fault: new(types.NotSupported)}}
			return refuse(fault, "%s runs with a passthrough device", vm.Name)
		}
	}
	return nil
}

// checkDevices says whether another host has a VM's vGPU profiles, and a free device for each Dynamic DirectPath one.
func (c *call) checkDevices(host *hostObject, vm *vmObject) *refusal {
	missing := refuse(new(types.DeviceNotFound), "host %s lacks a free device for %s", host.Name, vm.Name)
	free := map[[2]uint16]int{}
	for _, device := range host.Hardware.PciDevice {
		free[[2]uint16{uint16(device.VendorId), uint16(device.DeviceId)}]++
	}
	for _, user := range append(c.runningOn(host), vm) {
		for _, device := range user.Config.Hardware.Device {
			switch backing := device.GetVirtualDevice().Backing.(type) {
			case *types.VirtualPCIPassthroughVmiopBackingInfo:
				if user == vm && !slices.Contains(host.Config.SharedPassthruGpuTypes, backing.Vgpu) {
					return missing
				}
			case *types.VirtualPCIPassthroughDynamicBackingInfo:
				kind := [2]uint16{uint16(backing.AllowedDevice[0].VendorId), uint16(backing.AllowedDevice[0].DeviceId)}
				if free[kind]--; user == vm && free[kind] < 0 {
					return missing
				}
			}
		}
	}
	return nil
}
