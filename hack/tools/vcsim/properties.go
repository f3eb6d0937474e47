package main

import (
	"reflect"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

// refusePaths returns a refusal of paths such as configurationEx.rule, or nil if there is none.
//
// vCenter follows a path through declared types. configurationEx is declared as a ComputeResourceConfigInfo, and rules,
// groups and DRS settings belong to a subtype of that.
func refusePaths(filters ...types.PropertyFilterSpec) func() reply {
	declared := reflect.TypeFor[types.ComputeResourceConfigInfo]()
	for _, filter := range filters {
		for _, properties := range filter.PropSet {
			for _, path := range properties.PathSet {
				steps := strings.Split(path, ".")
				if len(steps) < 2 || steps[0] != "configurationEx" {
					continue
				}
				if _, ok := declared.FieldByNameFunc(func(f string) bool { return strings.EqualFold(f, steps[1]) }); !ok {
					return refuse(&types.InvalidProperty{Name: path}, "%s is not a property path", path).reply
				}
			}
		}
	}
	return nil
}
