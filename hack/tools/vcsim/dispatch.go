package main

import (
	"reflect"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// dispatch sees every SOAP call before the simulator does, and lets it through, refuses it, or answers in its place.
func (v *vCenter) dispatch(ctx *simulator.Context, method *simulator.Method) (mo.Reference, types.BaseMethodFault) {
	user := ""
	if ctx.Session != nil {
		if user = ctx.Session.UserName; user == "" {
			return nil, nil // the simulator is calling itself, outside the lock
		}
	}
	if login, ok := method.Body.(*types.Login); ok {
		user = login.UserName
		v.counts.addLogin(user, ctx.Map.SessionManager().ValidLogin(login))
	}
	v.counts.add(user, method.Name)
	if ctx.Session != nil {
		v.sessions[ctx.Session.Key] = ctx.Session.Registry
		(&call{v, ctx}).noteWrite(method.Name, method.This, user)
	}

	injected := v.faults.take(method.Name, user, (&call{v, ctx}).hostConcerned(method.Body))
	if injected.Delay > 0 {
		v.unlocked(func() { injected.wait(injected.Delay) })
	}
	if injected.Fault != "" {
		return nil, injectedFault(injected.Fault, method.This).fault
	}
	if ctx.Session == nil {
		return nil, nil // the simulator knows what may be done without a session
	}

	respond := (&call{v, ctx}).responder(*method, injected)
	if respond == nil {
		return nil, nil
	}
	// The simulator prefers the object that a call names to the one returned here, so the call must name ours.
	*method = simulator.Method{Name: "Respond", This: standIn{}.Reference(), Body: respond}
	return &standIn{}, nil
}

// responder returns what answers a call, or nil if the simulator's own answer will do.
func (c *call) responder(method simulator.Method, injected fault) func() reply {
	if why := c.authorize(method.Body); why != nil {
		return why.reply
	}
	if kind, ok := taskKinds[method.Name]; ok && (method.Name != "Destroy_Task" || isVM(method.This)) {
		return func() reply { return kind.respond(c.startTask(kind, method.This, method.Body, injected)) }
	}
	if method.Name == "Destroy_Task" && method.This.Type == "HostSystem" {
		return func() reply { return hostRemoval.respond(c.startTask(hostRemoval, method.This, method.Body, injected)) }
	}
	if why := c.checkIdle(method.This); why != nil && strings.HasSuffix(method.Name, "_Task") {
		return why.reply
	}

	switch req := method.Body.(type) {
	case *types.RetrieveProperties:
		return refusePaths(req.SpecSet...)
	case *types.RetrievePropertiesEx:
		return refusePaths(req.SpecSet...)
	case *types.CreateFilter:
		return refusePaths(req.Spec)
	case *types.WaitForUpdates:
		return c.longPoll(req.This, func(p *simulator.PropertyCollector) soap.HasFault {
			return p.WaitForUpdates(c.ctx, req)
		})
	case *types.WaitForUpdatesEx:
		if respond := c.poll(req); respond != nil {
			return respond
		}
		return c.longPoll(req.This, func(p *simulator.PropertyCollector) soap.HasFault {
			return p.WaitForUpdatesEx(c.ctx, req)
		})
	case *types.Logout:
		delete(c.sessions, c.ctx.Session.Key)
	case *types.RefreshRecommendation:
		return func() reply { return c.refreshRecommendation(req) }
	case *types.QueryEvents:
		widenEventQuery(req)
	case *types.CreateClusterEx:
		return func() reply { return c.createClusterEx(req) }
	case *types.ShutdownGuest:
		return func() reply { return c.shutdownGuest(req) }
	case *types.UnregisterVM:
		return func() reply { return c.unregister(req) }
	case *types.HasPrivilegeOnEntity:
		return func() reply { return c.hasPrivilegeOnEntity(req) }
	case *types.HasPrivilegeOnEntities:
		return func() reply {
			granted := c.grants(c.ctx.Session.UserName, req.Entity, req.PrivId)
			return reply{Res: types.HasPrivilegeOnEntitiesResponse{Returnval: granted}}
		}
	case *types.HasUserPrivilegeOnEntities:
		return func() reply {
			granted := c.grants(req.UserName, req.Entities, req.PrivId)
			return reply{Res: types.HasUserPrivilegeOnEntitiesResponse{Returnval: granted}}
		}
	}
	return nil
}

func (c *call) longPoll(collector ref, poll func(*simulator.PropertyCollector) soap.HasFault) func() reply {
	found, ok := c.ctx.Session.Get(collector).(*simulator.PropertyCollector)
	if !ok {
		return nil
	}
	return func() (answer reply) {
		c.unlocked(func() { answer = replyOf(poll(found)) })
		return answer
	}
}

// standIn receives the calls that this layer answers. It is its own lock, and an empty one, so that the simulator does
// not queue those calls behind a long poll.
type standIn struct{}

func (standIn) Reference() ref { return ref{Type: "StandIn", Value: "stand-in"} }
func (standIn) Lock()          {}
func (standIn) Unlock()        {}

func (standIn) Respond(respond func() reply) soap.HasFault {
	answer := respond()
	return &answer
}

// reply is the body of any response. The simulator finds Res by that name, and names the XML element after its type.
type reply struct {
	Res   any
	fault *soap.Fault
}

func (r *reply) Fault() *soap.Fault { return r.fault }

func replyOf(body soap.HasFault) reply {
	if fault := body.Fault(); fault != nil {
		return reply{fault: fault}
	}
	return reply{Res: reflect.ValueOf(body).Elem().FieldByName("Res").Elem().Interface()}
}
