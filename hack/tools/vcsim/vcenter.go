package main

import (
	"bytes"
	"crypto/tls"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"

	_ "github.com/vmware/govmomi/lookup/simulator"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/simulator/vpx"
	_ "github.com/vmware/govmomi/vapi/simulator"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/types"
)

type ref = types.ManagedObjectReference

// vCenter is the simulator and all that the strict layer remembers beside it.
//
// The simulator locks one object at a time, but a check such as "no peer runs on this host" spans many, and a clone
// takes several steps that no reader may see apart. So one lock covers everything: a call holds it from start to end,
// and lets go only to wait. The simulator's own locks still matter to WaitForUpdatesEx, which reads while it waits.
type vCenter struct {
	sync.Mutex

	model   *simulator.Model
	service *simulator.Service
	folder  string // holds the datastores' files

	sites    map[string]*site               // by datacenter name
	capacity map[ref]int64                  // bytes of each datastore
	busy     map[ref]ref                    // the task that runs on a VM
	drains   map[ref]*drain                 // the latest of each host
	guests   map[ref]*guest                 // by VM
	withheld map[string]*withholding        // by user
	sessions map[string]*simulator.Registry // what each owns, by its key
	ruleKey  int32                          // the last one assigned
	tags     *tagger
	faults   faults
	counts   counts
	journal  journal
	stamps   stamps

	uncounted      map[*dsObject]bool        // while countSpaceLater is in force
	restSessions   map[string]restSession    // by token
	policies       map[string]*storagePolicy // by name
	dropsMandatory map[ref]bool              // the clusters that do not store that field of a VM-VM rule
}

func start(listen *url.URL, initial *inventory) (*vCenter, error) {
	// The simulator panics on an address that is taken.
	probe, err := net.Listen("tcp", listen.Host)
	if err != nil {
		return nil, err
	}
	probe.Close()

	certificate, err := certificateFor(listen)
	if err != nil {
		return nil, err
	}
	v := &vCenter{
		model:    &simulator.Model{ServiceContent: vpx.ServiceContent, RootFolder: vpx.RootFolder},
		sites:    map[string]*site{},
		capacity: map[ref]int64{},
		busy:     map[ref]ref{},
		drains:   map[ref]*drain{},
		guests:   map[ref]*guest{},
		withheld: map[string]*withholding{},
		sessions: map[string]*simulator.Registry{},
		stamps:   stamps{of: map[ref]int{}},
		faults:   faults{cleared: make(chan struct{})},
		counts:   counts{},

		restSessions:   map[string]restSession{},
		policies:       map[string]*storagePolicy{},
		dropsMandatory: map[ref]bool{},
	}
	about := &v.model.ServiceContent.About
	about.Version, about.ApiVersion, about.FullName = "8.0.3", "8.0.3.0", "VMware vCenter Server 8.0.3 (simulated)"
	if err := v.model.Create(); err != nil {
		return nil, err
	}
	if v.folder, err = os.MkdirTemp("", "vcsim-datastores-"); err != nil {
		v.stop()
		return nil, err
	}

	v.service = v.model.Service
	v.service.Listen = listen
	v.service.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	v.service.RegisterEndpoints = true
	v.service.ServeMux = http.NewServeMux()
	// A pattern with a method takes precedence over the simulator's own for the same path.
	v.service.ServeMux.HandleFunc("POST /sdk", v.serveSOAP)
	v.service.ServeMux.HandleFunc("POST /sdk/vimService", v.serveSOAP)
	v.routeControl(v.service.ServeMux)
	v.routeAdmin(v.service.ServeMux)
	v.routeFinder(v.service.ServeMux)

	registry := v.service.Context.Map
	registry.Handler = v.dispatch
	registry.AddHandler(&v.stamps)
	registry.SessionManager().ValidLogin = func(login *types.Login) bool {
		password, _ := listen.User.Password()
		return strings.HasPrefix(login.UserName, listen.User.Username()) && login.Password == password
	}

	// Calls that arrive early wait here, and never see half an inventory.
	v.Lock()
	defer v.Unlock()
	v.service.NewServer()
	v.registerPlacementSolver()
	v.tags = newTagger(v.service, v.routeREST(v.service.ServeMux))
	if err := v.ownCall().applyInventory(initial); err != nil {
		v.stop()
		return nil, err
	}
	return v, nil
}

// stop removes the files. Connections end with the process: draining them would wait on clients' long polls for ever.
func (v *vCenter) stop() {
	v.model.Remove()
	os.RemoveAll(v.folder)
}

// serveSOAP keeps the network outside the lock, so that a frozen client stalls nobody else.
func (v *vCenter) serveSOAP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))

	answer := httptest.NewRecorder()
	v.locked(func() { v.service.ServeSDK(answer, r) })

	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	answer.Body.WriteTo(w)
}

func (v *vCenter) locked(f func()) {
	v.Lock()
	defer v.Unlock()
	f()
}

// unlocked lets other calls run while f waits.
func (v *vCenter) unlocked(f func()) {
	v.Unlock()
	defer v.Lock()
	f()
}

// call is the vCenter as one request sees it. Its methods expect the lock to be held.
type call struct {
	*vCenter
	ctx *simulator.Context
}

// ownCall acts for the control API, in a session that no client can see or end.
func (v *vCenter) ownCall() *call {
	ctx := v.service.Context.For(vim25.Path)
	ctx.Session = &simulator.Session{
		UserSession: types.UserSession{Key: "control", UserName: "control"},
		Registry:    simulator.NewRegistry(),
		Map:         ctx.Map,
	}
	return &call{v, ctx}
}
