"""Disks that move because their host cannot see them. They are 10 GiB unless it says otherwise."""

from tests.scenario import Host
from tests.unit.scheduling.words import Plan, apart, on, vms

LOCAL = {"datastores": ["local-*"]}


def reaching(*datastores):
    """The first host holds the template."""
    return [Host(f"h{n}", datastores=names.split()) for n, names in enumerate(("shared", *datastores), 1)]


def moves(plan):
    return {name: (row["host"], row["datastore"]) for name, row in plan.rows.items() if row["host"]}


def test_disks_move_only_where_they_must_and_only_to_what_is_allowed():
    plan = Plan(reaching("shared local-2", "local-3", "other"), vms("a b c d", apart(), LOCAL))

    assert moves(plan) == {"a": ("h1", None), "b": ("h2", None), "c": ("h3", "local-3")}


def test_without_the_field_disks_stay_and_the_reason_names_it():
    assert "(datastores lets disks move)" in Plan(reaching("local-2"), vms("a b", apart())).waiting["b"]


def test_a_disk_takes_the_roomiest_datastore():
    plan = Plan(reaching("local-a local-b"), vms("a", on("host In h2"), LOCAL), free={"local-a": 20, "local-b": 30})

    assert moves(plan) == {"a": ("h2", "local-b")}


def test_the_disks_of_a_batch_share_the_free_space():
    plan = Plan(reaching("local-a", "local-a"), vms("a b c", apart(), LOCAL), free={"local-a": 19})

    assert list(plan.waiting) == ["c"]
    assert "1 lacks 10 GiB of free space (datastores)" in plan.waiting["c"]


def test_a_disk_leaves_the_roomiest_datastore_to_one_that_reaches_no_other():
    machines = vms("a", on("host In h2"), LOCAL) + vms("b", on("host In h3"), LOCAL)

    plan = Plan(reaching("local-a local-b", "local-b"), machines, free={"local-a": 10, "local-b": 15})

    assert moves(plan) == {"a": ("h2", "local-a"), "b": ("h3", "local-b")}


def test_disks_of_several_sizes_are_packed():
    sizes = {"a": 10, "b": 10, "c": 10, "d": 20}
    pools = (vms(name, on("host In h2"), LOCAL, disk=size) for name, size in sizes.items())

    plan = Plan(reaching("local-a local-b"), *pools, free={"local-a": 20, "local-b": 30})

    assert plan.waiting == {}
    assert sum(size for name, size in sizes.items() if moves(plan)[name][1] == "local-a") == 20
