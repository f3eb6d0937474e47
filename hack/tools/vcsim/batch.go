package main

import (
	"cmp"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/vmware/govmomi/vim25/types"
)

const maxNameLength = 80

// pyvmomi gives a reference this type when it is a removeKey. govmomi would decode it as nothing.
func init() { types.Add("ManagedObject", reflect.TypeFor[ref]()) }

// batch applies the entries of one reconfiguration to a copy of a cluster's configuration.
type batch struct {
	*call
	target *cluster
	config *types.ClusterConfigInfoEx
}

// update adds, replaces or removes the entry of a list that has a given key.
func update[Entry any, Key comparable](
	list *[]Entry, property string, operation types.ArrayUpdateOperation, key Key, entry Entry, keyOf func(Entry) Key,
) *refusal {
	i := slices.IndexFunc(*list, func(other Entry) bool { return keyOf(other) == key })
	switch {
	case operation == types.ArrayUpdateOperationAdd && i >= 0:
		return invalid(property, "%s: %v already exists", property, key)
	case operation == types.ArrayUpdateOperationAdd:
		*list = append(*list, entry)
	case i < 0:
		return invalid(property, "%s: there is no %v", property, key)
	case operation == types.ArrayUpdateOperationEdit:
		(*list)[i] = entry
	case operation == types.ArrayUpdateOperationRemove:
		*list = slices.Delete(*list, i, i+1)
	default:
		return invalid(property, "%s: %q is no operation", property, operation)
	}
	return nil
}

func ruleKey(rule types.BaseClusterRuleInfo) int32 { return rule.GetClusterRuleInfo().Key }

func (b *batch) rule(spec types.ClusterRuleSpec) *refusal {
	if spec.Operation == types.ArrayUpdateOperationRemove {
		key, ok := spec.RemoveKey.(int32)
		if !ok {
			return invalid("rulesSpec.removeKey", "a rule is removed by its integer key")
		}
		return update(&b.config.Rule, "rulesSpec", spec.Operation, key, nil, ruleKey)
	}
	if spec.Info == nil {
		return invalid("rulesSpec.info", "the rule is missing")
	}

	info := spec.Info.GetClusterRuleInfo()
	info.Enabled, info.InCompliance, info.RuleUuid = types.NewBool(isSet(info.Enabled)), nil, newUUID()
	if spec.Operation == types.ArrayUpdateOperationAdd {
		b.ruleKey++
		info.Key = b.ruleKey
	}
	for _, each := range b.config.Rule {
		if other := each.GetClusterRuleInfo(); other.Key == info.Key {
			info.RuleUuid = other.RuleUuid
		} else if other.Name == info.Name {
			return invalid("rulesSpec.info.name", "a rule named %s already exists, with the key %d", info.Name, other.Key)
		}
	}
	if why := cmp.Or(checkName("rulesSpec.info.name", info.Name), b.checkRule(spec.Info)); why != nil {
		return why
	}
	return update(&b.config.Rule, "rulesSpec", spec.Operation, info.Key, spec.Info, ruleKey)
}

func (b *batch) checkRule(rule types.BaseClusterRuleInfo) *refusal {
	if tie, ok := rule.(*types.ClusterVmHostRuleInfo); ok {
		if (tie.AffineHostGroupName == "") == (tie.AntiAffineHostGroupName == "") {
			return invalid("rulesSpec.info.affineHostGroupName", "a VM-host rule names exactly one host group")
		}
		return nil
	}
	members := membersOf(rule)
	if members == nil {
		return refuse(new(types.NotSupported), "only VM-VM and VM-host rules are simulated")
	}
	if *members = distinct(*members); len(*members) < 2 {
		return invalid("rulesSpec.info.vm", "a rule needs at least two VMs")
	}
	return b.checkVMs("rulesSpec.info.vm", *members...)
}

func (b *batch) checkGroupsExist(rule types.BaseClusterRuleInfo) *refusal {
	tie, ok := rule.(*types.ClusterVmHostRuleInfo)
	if !ok {
		return nil
	}
	if groupNamed[types.ClusterVmGroup](b.config, tie.VmGroupName) == nil {
		return invalid("rulesSpec.info.vmGroupName", "the rule %s needs the VM group %s", tie.Name, tie.VmGroupName)
	}
	name := cmp.Or(tie.AffineHostGroupName, tie.AntiAffineHostGroupName)
	if groupNamed[types.ClusterHostGroup](b.config, name) == nil {
		return invalid("rulesSpec.info.affineHostGroupName", "the rule %s needs the host group %s", tie.Name, name)
	}
	return nil
}

func groupName(group types.BaseClusterGroupInfo) string { return group.GetClusterGroupInfo().Name }

func (b *batch) group(spec types.ClusterGroupSpec) *refusal {
	if spec.Operation == types.ArrayUpdateOperationRemove {
		name, _ := spec.RemoveKey.(string)
		return update(&b.config.Group, "groupSpec", spec.Operation, name, nil, groupName)
	}

	switch group := spec.Info.(type) {
	case *types.ClusterVmGroup:
		group.Vm = distinct(group.Vm)
		if why := b.checkVMs("groupSpec.info.vm", group.Vm...); why != nil {
			return why
		}
	case *types.ClusterHostGroup:
		group.Host = distinct(group.Host)
		for _, id := range group.Host {
			if !slices.Contains(b.target.Host, id) {
				return invalid("groupSpec.info.host", "%s is not in the cluster %s", id.Value, b.target.Name)
			}
		}
	default:
		return invalid("groupSpec.info", "a group holds VMs or hosts")
	}
	if why := checkName("groupSpec.info.name", groupName(spec.Info)); why != nil {
		return why
	}
	return update(&b.config.Group, "groupSpec", spec.Operation, groupName(spec.Info), spec.Info, groupName)
}

func (b *batch) drsOverride(spec types.ClusterDrsVmConfigSpec) *refusal {
	return override(b, &b.config.DrsVmConfig, "drsVmConfigSpec", spec.ArrayUpdateSpec, spec.Info,
		func(entry types.ClusterDrsVmConfigInfo) ref { return entry.Key })
}

func (b *batch) dasOverride(spec types.ClusterDasVmConfigSpec) *refusal {
	return override(b, &b.config.DasVmConfig, "dasVmConfigSpec", spec.ArrayUpdateSpec, spec.Info,
		func(entry types.ClusterDasVmConfigInfo) ref { return entry.Key })
}

func override[Entry any](
	b *batch, list *[]Entry, property string, spec types.ArrayUpdateSpec, entry *Entry, keyOf func(Entry) ref,
) *refusal {
	if spec.Operation == types.ArrayUpdateOperationRemove {
		key, _ := spec.RemoveKey.(ref)
		return update(list, property, spec.Operation, key, *new(Entry), keyOf)
	}
	if entry == nil {
		return invalid(property, "the override is missing")
	}
	if why := b.checkVMs(property, keyOf(*entry)); why != nil {
		return why
	}
	return update(list, property, spec.Operation, keyOf(*entry), *entry, keyOf)
}

func (b *batch) checkVMs(property string, vms ...ref) *refusal {
	return each(vms, func(id ref) *refusal {
		vm, why := find[vmObject](b.call, id)
		if why == nil && b.clusterOf(b.hostOf(vm)) != b.target {
			return invalid(property, "%s is not in the cluster %s", vm.Name, b.target.Name)
		}
		return why
	})
}

func checkName(property, name string) *refusal {
	if length := utf8.RuneCountInString(name); length == 0 || length > maxNameLength {
		return invalid(property, "a name has 1 to %d characters, not %d", maxNameLength, length)
	}
	return nil
}

func distinct(ids []ref) (unique []ref) {
	for _, id := range ids {
		if !slices.Contains(unique, id) {
			unique = append(unique, id)
		}
	}
	return unique
}
