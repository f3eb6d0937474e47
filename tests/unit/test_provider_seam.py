"""The core names no provider, and serves one that implements only what it must: no Cluster, owner or holds."""

import ast
import math
import re
from pathlib import Path

import pytest

import capv_affinity
from capv_affinity.api import names
from capv_affinity.api.objects import Handle, Objects, Ref, condition_of, dig, labels_of, name_of
from capv_affinity.inventory.model import Drs
from capv_affinity.model.actions import EditRules, Verb, Write
from capv_affinity.model.hardware import Hardware
from capv_affinity.model.location import Location, Reach
from capv_affinity.model.machine import Machine, VmLookup
from capv_affinity.model.provider import Provider
from capv_affinity.model.sessions import Access, Reading, SessionId
from capv_affinity.model.snapshot import Options
from capv_affinity.policy.declarations import Declarations
from capv_affinity.policy.effective_policy import EffectivePolicy
from capv_affinity.reconcile.reconciler import Reconciler
from capv_affinity.scheduler.constraints import Identity
from tests.builders import SERVER, apart, compute_cluster, hosts, obj, vm
from tests.simulation.apiserver import Apiserver
from tests.unit.bench import Site

NODE = names.Kind.of("v1", "Node")
ACCESS = Access(SERVER, "", None, "default")
SESSION = SessionId(SERVER)
NOW = 1_800_000_000.0


class SmallestProvider(Provider):
    machine_kind = NODE
    kinds = (NODE,)

    def read_machines(self, objects, *, observing):
        declarations = Declarations(objects)
        return [self._read(node, declarations.of(node), observing) for node in objects.all(NODE)]

    def cluster_name(self, machine):
        return "this"

    def accesses(self, objects):
        return [ACCESS]

    def _read(self, node, declared, observing):
        identity = Identity("default", "this", "Role/worker", labels_of(node))
        policy = EffectivePolicy.of(declared.layers, identity, 0, one_by_one=False, observing=observing)
        return Machine(
            key=f"default/{name_of(node)}",
            handle=Handle.of(node),
            declared=declared,
            effective_policy=policy,
            access=ACCESS,
            hardware=Hardware(),
            reach=Reach(Location(SERVER), (Location(SERVER),)),
            vm_lookup=VmLookup(bios_uuid=node["spec"]["providerID"].removeprefix("vsphere://")),
            vm_object=Ref.to(node),
            governed=declared.applies,
            is_managed=policy.acts,
            uses_tags=False,
            has_booted=True,
            is_provisioned=True,
            is_ready=True,
        )


def run_until_at_rest(**hosts_of_nodes):
    """Returns the model apiserver and vCenter."""
    api, vcenter = Apiserver(lambda: NOW), Site(hosts(3), [compute_cluster("c1", drs=Drs.MANUAL)], ())
    for name, host in hosts_of_nodes.items():
        api.create(obj("v1", "Node", name, {"providerID": f"vsphere://{name}"}, namespace="", declares=apart()))
        vcenter.vms[name] = vm(name, host, bios_uuid=name)
    reconciler = Reconciler(SmallestProvider(), Options())
    for turn in range(20):
        now = NOW + turn
        objects = Objects({kind: {} for kind in reconciler.kinds} | dict(Objects.of(api.objects.values()).known), {})
        readings = {SESSION: Reading(vcenter.read(), math.nextafter(now, math.inf), now)}
        result = reconciler.step(objects, {ACCESS: SESSION}, readings, now)
        assert not result.errors
        for action in result.outcome.actions:
            reconciler.start(action)
            if isinstance(action, EditRules):
                vcenter.edit_rules(action)
            else:
                assert isinstance(action, Write)
                api.create(action.body) if action.verb is Verb.CREATE else api.patch(action.ref, action.body)
            reconciler.finish(action, now)
    assert result.outcome.actions == []
    return api, vcenter


def compliance(api):
    placements = api.list(names.PLACEMENT)[0]
    return {name_of(p): (dig(p, "status", "host"), condition_of(p, "Compliant")["reason"]) for p in placements}


def test_nodes_get_a_rule_and_a_placement_each():
    api, vcenter = run_until_at_rest(a="h1", b="h2")

    assert [sorted(rule.vms) for rule in vcenter.rules("c1").values()] == [["a", "b"]]
    assert compliance(api) == {"a": ("h1", "Compliant"), "b": ("h2", "Compliant")}


def test_nodes_that_share_a_host_are_reported_and_get_no_rule_that_they_break():
    api, vcenter = run_until_at_rest(a="h1", b="h1")

    assert vcenter.rules("c1") == {}
    assert compliance(api) == {"a": ("h1", "Violated"), "b": ("h1", "Violated")}


CORE = ("controller", "inventory", "model", "placement", "policy", "reconcile", "rules", "scheduler")
OF_A_PROVIDER = re.compile(
    r"(?i:openshift|rancher|talos|node-role|systemUUID|kube-system|NodeProvider|CapvProvider)"
    r"|^(_?nodes|capv|Node|NODE|RKE_\w+|CONTROL_PLANE|MAY_MOVE|CONFIG_MAP|VSphere(Machine|VM|Cluster))$"
)


def words_of(source):
    """The names and strings of a module, but not what it says in docstrings."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            yield node.value
        elif isinstance(node, ast.Attribute):
            yield node.attr
        elif isinstance(node, ast.alias):
            yield node.name


@pytest.mark.parametrize("package", CORE)
def test_no_code_of_the_core_names_a_provider_or_the_labels_of_a_distribution(package):
    files = list((Path(capv_affinity.__file__).parent / package).rglob("*.py"))

    found = {(file.name, word) for file in files for word in words_of(file.read_text()) if OF_A_PROVIDER.search(word)}

    assert files
    assert found == set()


@pytest.mark.parametrize(
    "code", ["options.nodes", "kind == names.NODE", "mark == 'nodes'", "x.get(names.RKE_ETCD_ROLE)"]
)
def test_that_check_would_see_a_special_case(code):
    assert any(map(OF_A_PROVIDER.search, words_of(f"if {code}: pass")))
