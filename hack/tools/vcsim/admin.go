package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// order is something that befalls one datacenter. It names its objects, and each endpoint reads the fields it needs.
type order struct {
	Datacenter     string            `json:"datacenter"`
	ComputeCluster string            `json:"computeCluster"`
	Host           string            `json:"host"`
	VM             string            `json:"vm"`
	Datastore      string            `json:"datastore"`
	Network        string            `json:"network"`
	NewName        string            `json:"newName"`
	InTree         bool              `json:"inTree"`
	DRS            string            `json:"drs"`
	Guest          string            `json:"guest"`
	Tags           map[string]string `json:"tags"`
	Restart        *bool             `json:"restart"`
}

// scene is an order with the objects that it names.
type scene struct {
	*order
	site    *site
	cluster *cluster
	host    *hostObject
	vm      *vmObject
}

// routeAdmin adds what an administrator, DRS or a failure does to a running site.
func (v *vCenter) routeAdmin(mux *http.ServeMux) {
	route := func(name string, act func(*call, scene) (any, error), needs ...string) {
		mux.Handle("POST /control/"+name, control(v, func(c *call, _ string, o *order) (any, error) {
			s, err := c.stage(o, needs)
			if err != nil {
				return nil, err
			}
			return act(c, s)
		}))
	}
	route("journal", func(c *call, s scene) (any, error) { return c.journal.of(s.Datacenter), nil })
	route("remove-datacenter", (*call).removeSite)
	route("host-state", (*call).describeHost, "host")
	route("enter-maintenance", func(c *call, s scene) (any, error) {
		return c.act("EnterMaintenanceMode_Task", s.host.Self, &types.EnterMaintenanceMode_Task{This: s.host.Self})
	}, "host")
	route("exit-maintenance", func(c *call, s scene) (any, error) {
		return c.act("ExitMaintenanceMode_Task", s.host.Self, &types.ExitMaintenanceMode_Task{This: s.host.Self})
	}, "host")
	route("cancel-maintenance", func(c *call, s scene) (any, error) {
		if !c.isDraining(s.host) {
			return nil, fmt.Errorf("host %s is not entering maintenance", s.Host)
		}
		c.drains[s.host.Self].task.CancelTask(c.ctx, nil)
		return nil, nil
	}, "host")
	route("fail-host", func(c *call, s scene) (any, error) {
		c.failHost(s.host, s.Restart == nil || *s.Restart)
		return nil, nil
	}, "host")
	route("run-ha", func(c *call, s scene) (any, error) {
		c.runHA(s.cluster)
		return nil, nil
	}, "computeCluster")
	route("recover-host", func(c *call, s scene) (any, error) { return nil, c.recoverHost(s.host).asError() }, "host")
	route("retag", func(c *call, s scene) (any, error) { return nil, c.tags.set(s.host.Self, s.Tags) }, "host")
	route("force", (*call).force, "vm", "host")
	route("move-host", (*call).changeCluster, "host", "computeCluster")
	route("rename-cluster", func(c *call, s scene) (any, error) {
		c.set(s.cluster, "name", s.NewName)
		return nil, nil
	}, "computeCluster")
	route("rename-network", (*call).renameNetwork)
	route("set-guest", (*call).setGuest, "vm")
	route("attach-volume", (*call).attachVolume, "vm")
	route("drop-mandatory", func(c *call, s scene) (any, error) {
		c.dropsMandatory[s.cluster.Self] = true
		return nil, nil
	}, "computeCluster")
	route("override-drs", (*call).overrideDRS, "vm")
	route("set-drs", func(c *call, s scene) (any, error) {
		spec := &clusterSpec{Name: s.ComputeCluster, DRS: s.DRS}
		if err := spec.validate(); err != nil {
			return nil, err
		}
		return nil, c.applyDRS(s.cluster, spec)
	}, "computeCluster")
	route("run-drs", func(c *call, s scene) (any, error) {
		c.runDRS(s.cluster)
		return nil, nil
	}, "computeCluster")
}

func (c *call) stage(o *order, needs []string) (s scene, err error) {
	if s = (scene{order: o, site: c.sites[o.Datacenter]}); s.site == nil {
		return s, fmt.Errorf("there is no datacenter %q", o.Datacenter)
	}
	var errs [3]error
	if slices.Contains(needs, "computeCluster") {
		s.cluster, errs[0] = only[cluster](c, s.site, "ClusterComputeResource", o.ComputeCluster)
	}
	if slices.Contains(needs, "host") {
		s.host, errs[1] = only[hostObject](c, s.site, "HostSystem", o.Host)
	}
	if slices.Contains(needs, "vm") {
		s.vm, errs[2] = only[vmObject](c, s.site, "VirtualMachine", escapeName(o.VM))
	}
	return s, errors.Join(errs[:]...)
}

func only[T any](c *call, s *site, kind, name string) (*T, error) {
	found := slices.DeleteFunc(c.ctx.Map.All(kind), func(entity mo.Entity) bool {
		return entity.Entity().Name != name || c.datacenterOf(entity) != s.Datacenter
	})
	if len(found) != 1 {
		return nil, fmt.Errorf("%s has %d of the type %s named %q", s.Name, len(found), kind, name)
	}
	return any(found[0]).(*T), nil
}

// act starts a task as a client would, and reports a refusal that comes at once.
func (c *call) act(method string, entity ref, request any) (any, error) {
	if failure := get[simulator.Task](c, c.startTask(taskKinds[method], entity, request, fault{})).Info.Error; failure != nil {
		return nil, errors.New(failure.LocalizedMessage)
	}
	return nil, nil
}

func (c *call) describeHost(s scene) (any, error) {
	if c.isDraining(s.host) {
		return "enteringMaintenance", nil
	}
	for name, state := range hostStates {
		if state == stateOf(s.host) {
			return name, nil
		}
	}
	return nil, fmt.Errorf("host %s is in a state that has no name", s.Host)
}

// force ignores rules and room, but not what no person could get around.
func (c *call) force(s scene) (any, error) {
	if s.vm.Config.Template {
		return nil, fmt.Errorf("%s is a template", s.VM)
	}
	why := cmp.Or(c.checkIdle(s.vm.Self), c.checkHome(s.host, s.vm.Datastore, s.vm.Config.Hardware.Device),
		checkHardwareVersion(s.host, s.vm.Config.Version))
	if why == nil {
		c.shift(s.vm, s.host, byForce)
	}
	return nil, why.asError()
}

func (c *call) overrideDRS(s scene) (any, error) {
	parent := c.clusterOf(c.hostOf(s.vm))
	if parent == nil {
		return nil, fmt.Errorf("%s is on a standalone host", s.VM)
	}
	if err := (&clusterSpec{Name: parent.Name, DRS: s.DRS}).validate(); err != nil {
		return nil, err
	}
	config := copyConfig(parent)
	config.DrsVmConfig = slices.DeleteFunc(config.DrsVmConfig,
		func(o types.ClusterDrsVmConfigInfo) bool { return o.Key == s.vm.Self })
	if s.DRS != "" {
		override := types.ClusterDrsVmConfigInfo{Key: s.vm.Self, Enabled: types.NewBool(s.DRS != "disabled")}
		if *override.Enabled {
			override.Behavior = types.DrsBehavior(s.DRS)
		}
		config.DrsVmConfig = append(config.DrsVmConfig, override)
	}
	c.setConfig(parent, config)
	return nil, nil
}

// removeSite takes a datacenter away with all that is in it, so that later tests do not have to read it.
func (c *call) removeSite(s scene) (any, error) {
	for _, host := range s.site.hosts {
		if c.isDraining(host) {
			c.drains[host.Self].task.CancelTask(c.ctx, nil)
		}
	}
	root := get[simulator.Folder](c, c.model.RootFolder.Self)
	c.set(root, "childEntity", without(root.ChildEntity, s.site.Self))
	inside := slices.DeleteFunc(c.ctx.Map.All(""), func(e mo.Entity) bool { return c.datacenterOf(e) != s.site.Datacenter })
	for _, entity := range inside {
		c.ctx.Map.Remove(c.ctx, entity.Reference())
	}
	delete(c.sites, s.Datacenter)
	return nil, os.RemoveAll(s.site.files)
}
