package main

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

type nothing struct{}

// routeControl adds the API through which tests shape and watch the vCenter.
func (v *vCenter) routeControl(mux *http.ServeMux) {
	mux.Handle("GET /control/ready", control(v, func(*call, string, *nothing) (any, error) {
		return map[string]bool{"ready": true}, nil
	}))
	mux.Handle("POST /control/inventory", control(v, func(c *call, _ string, wanted *inventory) (any, error) {
		return nothing{}, c.applyInventory(wanted)
	}))
	mux.Handle("GET /control/calls", control(v, func(c *call, user string, _ *nothing) (any, error) {
		total := c.counts.sum(user)
		total.Sessions = len(c.sessionsOf(user))
		return total, nil
	}))
	mux.Handle("POST /control/faults", control(v, func(c *call, _ string, order *fault) (any, error) {
		return nothing{}, c.faults.add(order)
	}))
	mux.Handle("DELETE /control/faults", control(v, func(c *call, _ string, _ *nothing) (any, error) {
		c.faults.clear()
		return nothing{}, nil
	}))
	mux.Handle("POST /control/expire-sessions", control(v, func(c *call, user string, _ *nothing) (any, error) {
		c.expire(c.sessionsOf(user))
		c.expireREST(user)
		return nothing{}, nil
	}))
	mux.Handle("POST /control/privileges", control(v, func(c *call, _ string, order *withholding) (any, error) {
		return nothing{}, c.withhold(order)
	}))
}

// control serves one endpoint under the lock. It passes on the JSON body and the query's "user".
func control[Body any](v *vCenter, serve func(c *call, user string, body *Body) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body Body
		var answer any
		err := decode(r.Body, &body)
		if err == nil || errors.Is(err, io.EOF) {
			v.locked(func() { answer, err = serve(v.ownCall(), r.URL.Query().Get("user"), &body) })
		}
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			answer = map[string]string{"error": err.Error()}
		}
		json.NewEncoder(w).Encode(answer)
	}
}

// decode refuses unknown fields: a test whose fixture has a typo would otherwise test something else.
func decode(from io.Reader, into any) error {
	decoder := json.NewDecoder(from)
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// expire ends sessions. The simulator would go on keeping their views up to date.
func (c *call) expire(keys []string) {
	c.ctx.Map.SessionManager().TerminateSession(c.ctx, &types.TerminateSession{SessionId: keys})
	for _, key := range keys {
		if owned := c.sessions[key]; owned != nil {
			for _, view := range owned.AllReference("ContainerView") {
				c.ctx.Map.RemoveHandler(view.(simulator.RegisterObject))
			}
		}
		delete(c.sessions, key)
	}
}

// sessionsOf returns the keys of one user's sessions, or of all for the empty name.
func (c *call) sessionsOf(user string) (keys []string) {
	// Only a session's own view of the manager has the list.
	manager := c.ctx.Session.Get(c.ctx.Map.SessionManager().Self).(*simulator.SessionManager)
	for _, session := range manager.SessionList {
		if user == "" || user == session.UserName {
			keys = append(keys, session.Key)
		}
	}
	return keys
}
