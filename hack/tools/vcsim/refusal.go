package main

import (
	"fmt"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// refusal is a vSphere fault with the sentence that explains it. A nil one means consent.
type refusal struct {
	fault   types.BaseMethodFault
	message string
}

func refuse(fault types.BaseMethodFault, format string, args ...any) *refusal {
	return &refusal{fault, fmt.Sprintf(format, args...)}
}

func invalid(property, format string, args ...any) *refusal {
	return refuse(&types.InvalidArgument{InvalidProperty: property}, format, args...)
}

func (r *refusal) reply() reply {
	return reply{fault: simulator.Fault(r.message, r.fault)}
}

func (r *refusal) localized() types.LocalizedMethodFault {
	return types.LocalizedMethodFault{Fault: r.fault, LocalizedMessage: r.message}
}

// asError is for the control API, which speaks no SOAP.
func (r *refusal) asError() error {
	if r == nil {
		return nil
	}
	return fmt.Errorf("%s (%T)", r.message, r.fault)
}
