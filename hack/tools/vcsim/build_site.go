package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	sharedDatastore  = "shared"
	templateName     = "template"
	templateDiskSize = 1 << 30
	ampleSpace       = 1 << 50
)

// site is a datacenter that an inventory made.
type site struct {
	*simulator.Datacenter
	files string // the one folder behind all of its datastores
	hosts []*hostObject

	// Hosts that listed none reach every datastore or network, including those that are named later.
	anyDatastore, anyNetwork []*hostObject
}

// applyInventory makes what is missing and updates what exists. It removes nothing.
func (c *call) applyInventory(wanted *inventory) error {
	if err := wanted.validate(); err != nil {
		return err
	}
	defer c.countSpaceLater()()
	for _, spec := range wanted.ComputeClusters {
		if err := c.applySite(&spec, wanted.Datastores); err != nil {
			return fmt.Errorf("compute cluster %q: %w", spec.Name, err)
		}
	}
	for _, spec := range wanted.ComputeClusters {
		if err := c.ensureTemplate(c.sites[spec.datacenter()]).asError(); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) applySite(spec *clusterSpec, datastores []datastoreSpec) error {
	s, err := c.ensureSite(spec.datacenter())
	if err != nil {
		return err
	}
	if err := c.tags.set(s.Self, spec.DatacenterTags); err != nil {
		return err
	}
	for _, listed := range datastores {
		datastore, err := c.ensureDatastore(s, listed.Name)
		if err != nil {
			return err
		}
		if listed.Free != nil {
			c.capacity[datastore.Self] = int64(*listed.Free)
			c.recountSpace(datastore)
		}
	}
	return c.applyCluster(s, spec)
}

func (c *call) ensureSite(name string) (*site, error) {
	if s, ok := c.sites[name]; ok {
		return s, nil
	}
	files, err := os.MkdirTemp(c.folder, "datacenter-")
	if err != nil {
		return nil, err
	}
	root := get[simulator.Folder](c, c.model.RootFolder.Self)
	made := replyOf(root.CreateDatacenter(c.ctx, &types.CreateDatacenter{Name: name}))
	s := &site{Datacenter: get[simulator.Datacenter](c, made.Res.(types.CreateDatacenterResponse).Returnval), files: files}
	c.sites[name] = s
	c.announce(s.VmFolder, s.HostFolder, s.DatastoreFolder, s.NetworkFolder)
	_, err = c.ensureDatastore(s, sharedDatastore)
	return s, err
}

// announce shows new objects to the views that are open. The simulator offers most of them to a view before their parent
// lists them, and the view turns them down.
func (c *call) announce(ids ...ref) {
	for _, id := range ids {
		found := c.ctx.Map.Get(id)
		c.ctx.WithLock(found, func() { c.ctx.Map.Put(found) })
	}
}

func (c *call) addToFolder(folderID ref, child mo.Entity) {
	folder := get[simulator.Folder](c, folderID)
	c.set(folder, "childEntity", with(folder.ChildEntity, c.ctx.Map.NewEntity(child).Reference()))
	c.ctx.Map.PutEntity(folder, child)
}

func (c *call) ensureDatastore(s *site, name string) (*dsObject, error) {
	if datastore := named[dsObject](c, name, s.Datastore); datastore != nil {
		return datastore, nil
	}
	path := filepath.Join(c.folder, newUUID())
	if err := os.Symlink(s.files, path); err != nil {
		return nil, err
	}
	datastore := new(dsObject)
	datastore.Name = name
	datastore.Info = &types.LocalDatastoreInfo{DatastoreInfo: types.DatastoreInfo{Name: name, Url: path}, Path: path}
	datastore.Summary = types.DatastoreSummary{
		Datastore:       &datastore.Self,
		Name:            name,
		Url:             path,
		Type:            string(types.HostFileSystemVolumeFileSystemTypeVMFS),
		Accessible:      true,
		MaintenanceMode: string(types.DatastoreSummaryMaintenanceModeStateNormal),
	}
	datastore.Browser = c.ctx.Map.Put(new(simulator.HostDatastoreBrowser)).Reference()
	c.addToFolder(s.DatastoreFolder, datastore)
	c.set(s.Datacenter, "datastore", with(s.Datastore, datastore.Self))
	c.capacity[datastore.Self] = ampleSpace
	c.recountSpace(datastore)
	for _, host := range s.anyDatastore {
		c.mount(host, datastore)
	}
	return datastore, nil
}

func (c *call) mount(host *hostObject, datastore *dsObject) {
	if slices.Contains(host.Datastore, datastore.Self) {
		return
	}
	yes := types.NewBool(true)
	info := types.HostMountInfo{AccessMode: string(types.HostMountModeReadWrite), Mounted: yes, Accessible: yes}
	c.set(datastore, "host", append(slices.Clone(datastore.Host), types.DatastoreHostMount{Key: host.Self, MountInfo: info}))
	c.set(datastore, "summary.multipleHostAccess", len(datastore.Host) > 1)
	c.set(host, "datastore", with(host.Datastore, datastore.Self))
	c.set(c.ctx.Map.Get(*host.Parent), "datastore", with(c.computeResource(*host.Parent).Datastore, datastore.Self))
}

func (c *call) ensureNetwork(s *site, name string) *mo.Network {
	if network := named[mo.Network](c, name, s.Network); network != nil {
		return network
	}
	network := &mo.Network{Name: name}
	network.Entity().Name = name
	network.Summary = &types.NetworkSummary{Network: &network.Self, Name: name, Accessible: true}
	c.addToFolder(s.NetworkFolder, network)
	c.set(s.Datacenter, "network", with(s.Network, network.Self))
	for _, host := range s.anyNetwork {
		c.attach(host, network)
	}
	return network
}

func (c *call) attach(host *hostObject, network *mo.Network) {
	c.set(network, "host", with(network.Host, host.Self))
	c.set(host, "network", with(host.Network, network.Self))
	c.set(c.ctx.Map.Get(*host.Parent), "network", with(c.computeResource(*host.Parent).Network, network.Self))
}

// ensureTemplate puts the template on the shared datastore, or failing that on the first that a host reaches.
func (c *call) ensureTemplate(s *site) *refusal {
	folder := get[simulator.Folder](c, s.VmFolder)
	if named[vmObject](c, templateName, folder.ChildEntity) != nil {
		return nil
	}
	var host *hostObject
	var home *dsObject
	for _, id := range s.Datastore { // the shared one comes first
		if home = get[dsObject](c, id); len(home.Host) > 0 {
			host = get[hostObject](c, home.Host[0].Key)
			break
		}
	}
	if host == nil {
		return nil // it comes with the first host that has a datastore
	}

	var devices object.VirtualDeviceList
	controller, _ := devices.CreateSCSIController("pvscsi")
	devices = append(devices, controller)
	root := devices.CreateDisk(controller.(types.BaseVirtualController), home.Self, "")
	root.CapacityInKB = templateDiskSize / 1024
	devices = append(devices, root)

	vm, why := c.createOn(s, host, home, vmSpec{Name: templateName}, devices)
	if why != nil {
		return why
	}
	if _, why := c.await(vm.CreateSnapshotTask(c.ctx, &types.CreateSnapshot_Task{Name: "base"})); why != nil {
		return why
	}
	c.markAsTemplate(vm)
	return nil
}

func (c *call) createOn(
	s *site, host *hostObject, home *dsObject, spec vmSpec, devices []types.BaseVirtualDevice,
) (*vmObject, *refusal) {
	config := types.VirtualMachineConfigSpec{
		Name:     spec.Name,
		GuestId:  string(types.VirtualMachineGuestOsIdentifierUbuntu64Guest),
		NumCPUs:  int32(cmp.Or(spec.CPUs, 2)),
		MemoryMB: cmp.Or(int64(spec.Memory)/mebibyte, 2048),
	}
	pool := get[poolObject](c, *c.computeResource(*host.Parent).ResourcePool)
	vm, why := c.createVM(config, devices, get[simulator.Folder](c, s.VmFolder), pool, host, home)
	if why == nil {
		c.setHostState(host, stateOf(host)) // the VM of a disconnected host is disconnected too
	}
	return vm, why
}
