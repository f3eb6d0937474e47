import pytest

from capv_affinity.inventory.model import Rule, RuleType
from capv_affinity.rules.removal import sort_out

CASES = {
    "all its VMs are ours": ("capv-affinity-a", "ab", "removed", "removed"),
    "an administrator wrote it": ("theirs", "ab", None, None),
    "it is another management cluster's": ("capv-affinity-a", "xy", None, None),
    "it has somebody else's VM too": ("capv-affinity-a", "abx", "reported", "reported"),
    "one VM of ours is left": ("capv-affinity-a", "a", "removed", "removed"),
    "no VM is left": ("capv-affinity-a", "", None, "removed"),
    "no VM is left of an administrator's": ("theirs", "", None, None),
}


@pytest.mark.parametrize(("name", "vms", "narrowly", "everywhere"), CASES.values(), ids=CASES)
def test_only_our_rules_are_removed(name, vms, narrowly, everywhere):
    rule = Rule(name, RuleType.ANTI_AFFINITY, frozenset(vms))
    outcomes = {"removed": ([rule], []), "reported": ([], [rule]), None: ([], [])}

    assert sort_out([rule], {"a", "b"}, void=False) == outcomes[narrowly]
    assert sort_out([rule], {"a", "b"}, void=True) == outcomes[everywhere]
