"""`plan --base` shows the moves that a change of `rebalance` causes."""

import pytest

from tests.builders import cluster, policy, prefers_apart
from tests.plan.support import host, plan, save, site, template, workers
from tests.plan.test_change import exported

NIGHTLY = [{"schedule": "0 2 29 2 *", "duration": "1m"}]


def change(before, after, output="json"):
    base = [*exported(workers(), "a", "b", "c"), template(), *cluster(), policy("p", prefers_apart() | before)]
    hosts = site(host("h1", "a", "b", "c"), "h2", "h3", drs="disabled")
    return plan([policy("p", prefers_apart() | after)], hosts, "--base", save("base.yaml", base), output=output)


@pytest.mark.parametrize(("way", "change_of_two"), [("Migrate", "keep"), ("Replace", "replace")])
def test_it_is_played_to_its_end_without_waiting_for_a_window(way, change_of_two):
    result = change({}, {"rebalance": way, "disruptionWindows": NIGHTLY})

    assert (result.code, sorted(result.hosts.values())) == (0, ["h1", "h2", "h3"])
    moved = [row for row in result.rows.values() if row["host"] != "h1"]
    assert [(row["previousHost"], row["change"], row["alreadyDue"]) for row in moved] == [
        ("h1", change_of_two, False)
    ] * 2
    assert "rebalance-expected" in [finding["code"] for finding in result.json["findings"]]


def test_the_table_names_the_field_and_marks_what_was_already_due():
    assert change({}, {"rebalance": "Migrate"}, "table").out.count("is migrated by rebalance from h1 to h") == 2

    again = change({"rebalance": "Migrate"}, {"rebalance": "Migrate", "surge": "Strict"}, "table")
    assert again.out.count("(already due before this change)") == 2


def test_turning_it_off_moves_nothing():
    assert set(change({"rebalance": "Migrate"}, {"rebalance": "None"}).hosts.values()) == {"h1"}
