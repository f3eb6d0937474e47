"""Short ways to say hosts, VMs and declarations, and to read what `plan` made of them."""

from collections import Counter

from tests.scenario import Host, Scenario, Vm, feasible_hosts, plan

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
RACK = "tag.vmware.io/rack"
NO_OVERCOMMIT = {"capacity": {"memoryOvercommit": 1}}
WEB, DB = {"tier": "web"}, {"tier": "db"}


def hosts(count, **fields):
    return [Host(f"h{n}", **fields) for n in range(1, count + 1)]


def racks(tags, **fields):
    """A host for each character, which is its rack. A dash is no tag."""
    return [Host(f"h{n}", tags={} if tag == "-" else {"rack": tag}, **fields) for n, tag in enumerate(tags, 1)]


def sized(*memory):
    return [Host(f"h{n}", memory=size) for n, size in enumerate(memory, 1)]


def vms(text, *layers, **fields):
    """Each word is a name, or name@host for a VM that runs."""
    words = (word.partition("@") for word in text.split())
    return [Vm(name, layers=layers, host=host or None, **fields) for name, _, host in words]


def replicas(count, *layers, pool="workers", **fields):
    return vms(" ".join(f"{pool}{n:02}" for n in range(count)), *layers, pool=pool, **fields)


def term(key="host", labels=None, **fields):
    return {"topologyKey": key} | ({} if labels is None else {"labelSelector": {"matchLabels": labels}}) | fields


def apart(*arguments, **fields):
    return {"vmAntiAffinity": {REQUIRED: [term(*arguments, **fields)]}}


def together(*arguments, **fields):
    return {"vmAffinity": {REQUIRED: [term(*arguments, **fields)]}}


def rather_apart(*arguments, weight=100):
    return {"vmAntiAffinity": {PREFERRED: [{"weight": weight, "vmAffinityTerm": term(*arguments)}]}}


def rather_together(*arguments, weight=100):
    return {"vmAffinity": {PREFERRED: [{"weight": weight, "vmAffinityTerm": term(*arguments)}]}}


def spread(*arguments, **fields):
    return {"topologySpreadConstraints": [term(*arguments, **fields)]}


def group(min_member=1, required=(), preferred=()):
    return {
        "group": {"minMember": min_member, "required": [*map(term, required)], "preferred": [*map(term, preferred)]}
    }


def host_term(text):
    """As in "rack In a b, host NotIn h1"."""
    expressions = (part.replace("rack", RACK).split() for part in text.split(",") if part)
    return {"matchExpressions": [{"key": k, "operator": op, "values": values} for k, op, *values in expressions]}


def on(*texts):
    return {"hostAffinity": {REQUIRED: {"hostSelectorTerms": [*map(host_term, texts)]}}}


def rather_on(text, weight=100):
    return {"hostAffinity": {PREFERRED: [{"weight": weight, "preference": host_term(text)}]}}


def feasible(hosts, *pools):
    """The hosts that the VM called new may take."""
    return " ".join(sorted(feasible_hosts(Scenario(hosts, [vm for pool in pools for vm in pool]))["new"]))


class Plan:
    def __init__(self, hosts, *pools, **fields):
        self.output = plan(Scenario(hosts, [vm for pool in pools for vm in pool], **fields))
        self.rows = {row["machine"]: row for row in self.output["placements"]}
        self.hosts = {name: row["host"] for name, row in self.rows.items() if row["host"]}
        self.waiting = {name: row["reason"] for name, row in self.rows.items() if not row["host"]}
        self.counts = dict(Counter(self.hosts.values()))
