"""Small random scenarios that use every field of the language. A seed always gives the same one."""

import os
from dataclasses import replace
from random import Random

from tests.oracles.reference import PREFERRED, RACK, REQUIRED, is_governed
from tests.scenario import Host, Scenario, Vm

TIERS = ("web", "db", "cache")
_KEYS = ("host",) * 5 + (RACK,) * 4 + ("zone", "zone", "cluster", "cluster", "datacenter")
_LOCAL = ("local-a", "local-b", "local-c")


def seeds(quick, chunk=100):
    """In ranges, one for each test. ORACLE_CASES asks for another number, and ORACLE_SEED for another first one."""
    first = int(os.environ.get("ORACLE_SEED", 0))
    every = range(first, first + int(os.environ.get("ORACLE_CASES", quick)))
    return [every[start : start + chunk] for start in range(0, len(every), chunk)]


class Cases:
    """Each case dwells on a few fields, since with all of them at once hardly a VM would fit. Half are puzzles:
    every host is of use and there is too little of something, so that it matters who goes where."""

    FIELDS = ("apart", "together", "spread", "host_affinity", "capacity", "group", "compute_clusters", "preferences")
    HARDWARE = ("local_disks", "reservations", "odd_hosts", "untagged")

    def __init__(self, seed, themes=(*FIELDS, *HARDWARE)):
        self.rng = rng = Random(seed)
        self.is_puzzle = seed % 2 == 1
        self.themes = rng.sample(themes, rng.randint(1, 3 if self.is_puzzle else 4))
        if self.is_puzzle:
            self.themes.append(rng.choice(["capacity", "capacity", "apart", "spread"]))
        self.hosts = [self._host(index) for index in range(rng.randint(2, 5))]

    def scenario(self, *, placed=4, pending=7, pools=4):
        """At most so many of each. Placed VMs stand anywhere, whatever they declare."""
        rng = self.rng
        kinds = [kind for index in range(rng.randint(1 + self.is_puzzle, pools)) for kind in self._pool(f"pool{index}")]
        vms = [
            replace(rng.choice(kinds), name=f"old{n}", host=rng.choice(self.hosts).name, deleting=self._odds(0.2))
            for n in range(rng.randint(0, placed // (1 + self.is_puzzle)))
        ]
        vms += [
            replace(rng.choice(kinds), name=f"new{n}")
            for n in range(rng.randint(pending - 2 if self.is_puzzle else 1, pending))
        ]
        rng.shuffle(vms)
        while ungoverned := [vm for vm in vms if not vm.host and not is_governed(vm, vms)]:  # CAPV's to place
            vms.remove(ungoverned[0])
        free = {name: rng.choice([10, 20, 30, 40]) for name in _LOCAL} if "local_disks" in self.themes else {}
        return Scenario(self.hosts, vms, free)

    def probes(self, count):
        """Many VMs that run, and `count` new ones that each declare something else."""
        rng, pools = self.rng, ("pool0", "pool1", "pool2")
        kinds = [kind for pool in pools * 2 for kind in self._pool(pool)]
        vms = [
            replace(rng.choice(kinds), name=f"old{n}", host=rng.choice(self.hosts).name, deleting=self._odds(0.2))
            for n in range(rng.randint(1, 3) * (1 if {"apart", "capacity"} & {*self.themes} else 4))
        ]
        vms += [replace(self._pool(rng.choice(pools))[0], name=f"new{n}") for n in range(count)]
        return Scenario(self.hosts, vms)

    def _odds(self, chance, theme=None):
        return (theme is None or theme in self.themes) and self.rng.random() < chance

    def _some(self, make, most=2):
        return [make() for _ in range(self.rng.choice([1, 1, most]))]

    def _host(self, index):
        rng = self.rng
        compute_cluster = rng.choice(["c1"] * 6 + ["c2", "c2", "c3"]) if index and not self.is_puzzle else "c1"
        tags = {"rack": rng.choice("123x"), "k8s-zone": rng.choice("ab")}
        tags = {category: tag for category, tag in tags.items() if self.is_puzzle or self._odds(0.9)}
        if self._odds(0.4, "untagged"):
            tags = {}
        if self._odds(0.2, "odd_hosts"):
            tags["rack"] = ["1", "2"]
        return Host(
            name=f"h{index}",
            compute_cluster=compute_cluster,
            datacenter="dc2" if compute_cluster == "c3" else "dc1",
            cpus=rng.choice([2, 3]) if self._odds(0.3, "odd_hosts") else rng.choice([4, 6, 8, 12]),
            memory=rng.choice([4, 6, 8, 12]),
            state=rng.choice(["maintenance", "disconnected", "standby"]) if self._odds(0.08) else "connected",
            tags=tags,
            datastores=tuple(rng.sample(_LOCAL, rng.randint(1, 2)))
            if self._odds(0.8 * index, "local_disks")
            else ("shared",),
            networks=("wan",) if index and self._odds(0.15, "odd_hosts") else ("lan",),
            gpus=rng.randint(0, 2),
            busy_cpus=rng.choice([0, 0, 2]),
            busy_memory=rng.choice([0, 0, 2]),
        )

    def _pool(self, name):
        """One kind of VM; or two, as during a rollout."""
        rng = self.rng
        home = rng.choice(self.hosts) if self._odds(0.2) else self.hosts[0]
        vm = Vm(
            name="",
            pool=name,
            layers=self._layers(),
            namespace="other" if self._odds(0.07) else "default",
            cluster="test" if self._odds(0.2) else "prod",
            labels=self._labels(),
            control_plane=self._odds(0.15),
            compute_cluster=home.compute_cluster,
            datacenter=home.datacenter,
            cpus=rng.choice([2, 2, 3, 4]),
            memory=rng.choice([2, 2, 3, 4]),
            reserved=rng.choice([2, 3]) if self._odds(0.6, "reservations") else 0,
            gpus=int(self._odds(0.3, "reservations")),
            disk=rng.choice([10, 10, 20]),
        )
        if self._odds(0.25):
            return [vm, replace(vm, labels=vm.labels | {"rev": "3"}, memory=rng.choice([2, 3, 4]))]
        return [vm]

    def _labels(self):
        labels = {"tier": self.rng.choice(TIERS), "rev": self.rng.choice("12")}
        return {key: value for key, value in labels.items() if self._odds(0.85)}

    def _layers(self):
        layers = [{} for _ in range(self.rng.choice([1, 1, 2, 3]))]
        for theme in (*self.FIELDS, "local_disks"):
            if self._odds(0.8, theme):
                twice = theme not in ("group", "spread") and len(layers) > 1 and self._odds(0.2)
                for layer in self.rng.sample(layers, 1 + twice):
                    for field, value in getattr(self, f"_{theme}")().items():
                        layer[field] = layer[field] | value if field in layer else value
        return tuple(filter(None, layers))

    def _peers(self, key=None):
        rng = self.rng
        term = {"topologyKey": key or rng.choice(_KEYS)}
        if self._odds(0.6):
            operator = rng.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
            values = rng.sample(TIERS, rng.randint(1, 2)) if operator.endswith("In") else []
            expressions = {"matchExpressions": [{"key": "tier", "operator": operator, "values": values}]}
            term["labelSelector"] = rng.choice(
                [{"matchLabels": {"tier": rng.choice(TIERS)}}] * 2 + [expressions] * 2 + [{}]
            )
            if self._odds(0.3):
                term["scope"] = "Namespace"
        return term | ({"matchLabelKeys": ["rev"]} if self._odds(0.2) else {})

    def _term(self):
        term = self._peers()
        return term | ({"mismatchLabelKeys": ["rev"]} if "matchLabelKeys" not in term and self._odds(0.15) else {})

    def _host_term(self):
        rng = self.rng

        def expression():
            key, values = rng.choice(
                [
                    (RACK, "123x"),
                    (RACK, "123x"),
                    ("zone", "ab"),
                    ("cluster", ["c1", "c2"]),
                    ("host", ["h0", "h1", "h2"]),
                ]
            )
            operator = rng.choice(["In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
            if operator in ("Gt", "Lt"):
                return {"key": RACK, "operator": operator, "values": [rng.choice("123")]}
            values = rng.sample(values, rng.randint(1, 2)) if operator.endswith("In") else []
            return {"key": key, "operator": operator, "values": values}

        return {"matchExpressions": [] if self._odds(0.05) else self._some(expression)}

    def _apart(self):
        return {"vmAntiAffinity": {REQUIRED: self._some(self._term)}}

    def _together(self):
        return {"vmAffinity": {REQUIRED: self._some(self._term)}}

    def _spread(self):
        rng = self.rng
        keys = dict.fromkeys(self._some(lambda: rng.choice(_KEYS)))
        options = [{}, {}, {"maxSkew": 2}, {"minDomains": rng.randint(2, 4)}, {"whenUnsatisfiable": "ScheduleAnyway"}]
        return {"topologySpreadConstraints": [self._peers(key) | rng.choice(options) for key in keys]}

    def _host_affinity(self):
        return {"hostAffinity": {REQUIRED: {"hostSelectorTerms": self._some(self._host_term)}}}

    def _capacity(self):
        fields = self.rng.sample(["cpuOvercommit", "memoryOvercommit"], self.rng.choice([1, 1, 2]))
        return {"capacity": {field: self.rng.choice([0.75, 1, 1, 1.5]) for field in fields}}

    def _group(self):
        rng = self.rng
        keys = [{"topologyKey": key} for key in dict.fromkeys(rng.choices(_KEYS, k=rng.randint(0, 3)))]
        cut = rng.randint(0, len(keys))
        timeout = {"scheduleTimeoutSeconds": 60} if self._odds(0.2) else {}
        return {"group": {"minMember": rng.randint(1, 4), "required": keys[:cut], "preferred": keys[cut:]} | timeout}

    def _compute_clusters(self):
        return {"computeClusters": self.rng.choice([["c*"], ["c*"], ["c1"], ["c2", "c3"], ["c[12]"]])}

    def _local_disks(self):
        return {"datastores": self.rng.choice([["local-*"], ["local-*"], ["local-a", "local-b"], ["*-[bc]"]])}

    def _preferences(self):
        rng = self.rng
        field = rng.choice(["vmAntiAffinity", "vmAntiAffinity", "vmAffinity", "hostAffinity"])
        part, make = ("preference", self._host_term) if field == "hostAffinity" else ("vmAffinityTerm", self._term)
        return {field: {PREFERRED: self._some(lambda: {"weight": rng.randint(1, 100), part: make()})}}
