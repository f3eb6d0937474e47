"""Disruption windows and the do-not-disrupt annotation: when a running VM may be disturbed."""

import re

import pytest

from capv_affinity.api import names
from capv_affinity.api.declaration import Declaration
from capv_affinity.api.model import InvalidError
from capv_affinity.api.times import moment_of, timestamp
from capv_affinity.inventory.model import HostState
from capv_affinity.policy.windows import Windows
from tests.builders import apart, policy, together
from tests.unit.day_two.pool import DOWN, DRAINING, Pool, emptied
from tests.unit.day_two.stacked import annotate, balance, health_check, prefers, stacked

NIGHTLY = {"schedule": "0 2 * * *", "duration": "2h", "timeZone": "Europe/Berlin"}
OPENS, CLOSES = "2027-01-16T01:00:00Z", "2027-01-16T03:00:00Z"
"""The first opening of NIGHTLY after the bench's start."""


def window(schedule, duration="1h", zone="UTC"):
    return {"schedule": schedule, "duration": duration, "timeZone": zone}


def merged(*layers):
    return Windows.of([Declaration.parse({"disruptionWindows": layer} if layer else {}) for layer in layers])


def opening(now, *layers):
    found = merged(*layers).next_opening(moment_of(f"{now}Z"))
    return found and tuple(timestamp(moment)[5:16] for moment in found)


def wait_until(pool, time):
    pool.wait(moment_of(time) - pool.now)


@pytest.mark.parametrize(
    ("wrong", "error"),
    [
        ({"schedule": "0 2 * *"}, "schedule: '0 2 * *' is not a cron schedule of five fields"),
        ({"schedule": "0 0 2 * * *"}, "is not a cron schedule of five fields"),
        ({"schedule": "@daily"}, "is not a cron schedule of five fields"),
        ({"schedule": "0 25 * * *"}, "'0 25 * * *' is not a valid cron schedule: bad hour"),
        ({"schedule": "*/0 2 * * *"}, "bad minute"),
        ({"schedule": "² 2 * * *"}, "is not a valid cron schedule"),
        ({"schedule": "0 2 30 2 *"}, "bad day-of-month"),
        ({"schedule": "0 2 */31 * MON#2"}, "never fires"),
        ({"schedule": 5}, "schedule: must be text"),
        ({"duration": "2 hours"}, "duration: '2 hours' is not a duration in hours and minutes, such as 4h"),
        ({"duration": "-1h"}, "is not a duration"),
        ({"duration": "30s"}, "is not a duration"),
        ({"duration": "0m"}, "duration: must be from 1m to 744h"),
        ({"duration": ""}, "must be from 1m"),
        ({"duration": "745h"}, "must be from 1m"),
        ({"timeZone": "Europe/Berln"}, "timeZone: unknown time zone 'Europe/Berln'; did you mean Europe/Berlin?"),
        ({"timeZone": "../../etc/passwd"}, "unknown time zone"),
        ({"timeZone": "CEST"}, "unknown time zone 'CEST'; use an IANA name such as Europe/Berlin"),
        ({"timeZone": "GMT+2"}, "use an IANA name such as Europe/Berlin"),
        ({"timeZone": "utc"}, "did you mean UTC?"),
        ({"schedule": "0 2 * * SAT-SUN"}, "bad day-of-week; a range cannot wrap around, so write SAT,SUN for SAT-SUN"),
        ({"schedule": "0 2 * * wed,fri-mon"}, "write FRI-SAT,SUN-MON for FRI-MON"),
        ({"schedule": "0 22-2 * * *"}, "write 22-23,0-2 for 22-2"),
        ({"timeZone": "localtime"}, "unknown time zone"),
        ({"tz": "UTC"}, "did you mean timeZone?"),
    ],
)
def test_a_bad_window_is_refused_with_its_cause(wrong, error):
    with pytest.raises(InvalidError, match=rf"^disruptionWindows\[0\].*{re.escape(error)}"):
        Declaration.parse({"disruptionWindows": [NIGHTLY | wrong]})


def test_an_empty_list_is_refused_because_it_could_mean_always_or_never():
    with pytest.raises(InvalidError, match=r"disruptionWindows: must have at least 1 item$"):
        Declaration.parse({"disruptionWindows": []})


def test_a_bad_window_is_not_also_reported_as_missing():
    with pytest.raises(InvalidError, match=r"bad hour$"):
        Declaration.parse({"disruptionWindows": [NIGHTLY | {"schedule": "0 25 * * *"}]})


def test_a_list_in_place_of_one_value_is_called_a_list():
    with pytest.raises(InvalidError, match=r"^rebalance: takes one value, not a list; use one of None, Migrate"):
        Declaration.parse({"rebalance": ["Migrate"]})


@pytest.mark.parametrize(
    ("now", "schedule", "expected"),
    [
        ("2027-01-16T00:59:59", "0 2 * * *", ("01-16T01:00", "01-16T03:00")),
        ("2027-01-16T02:59:59", "0 2 * * *", ("01-16T01:00", "01-16T03:00")),
        ("2027-01-16T03:00:00", "0 2 * * *", ("01-17T01:00", "01-17T03:00")),
        ("2027-07-16T12:00:00", "0 2 * * *", ("07-17T00:00", "07-17T02:00")),
        ("2027-01-16T12:00:00", "0 2 29 2 *", ("02-29T01:00", "02-29T03:00")),
        # On 28 March the clocks go from 02:00 to 03:00, at 01:00 UTC. A start that is skipped happens then.
        ("2027-03-27T12:00:00", "30 2 * * *", ("03-28T01:00", "03-28T03:00")),
        ("2027-03-28T02:59:00", "30 2 * * *", ("03-28T01:00", "03-28T03:00")),
        ("2027-03-28T01:30:00", "0 1 * * *", ("03-28T00:00", "03-28T02:00")),
        # On 31 October they go from 03:00 to 02:00, at 01:00 UTC. A start that is repeated happens only once.
        ("2027-10-30T12:00:00", "30 2 * * *", ("10-31T00:30", "10-31T02:30")),
        ("2027-10-31T02:30:00", "30 2 * * *", ("11-01T01:30", "11-01T03:30")),
        ("2027-10-31T03:10:00", "30 2 * * *", ("11-01T01:30", "11-01T03:30")),
    ],
)
def test_a_window_opens_by_local_time_and_lasts_by_elapsed_time(now, schedule, expected):
    assert opening(now, [window(schedule, "2h", "Europe/Berlin")]) == expected


def test_the_windows_of_one_layer_add_up_and_layers_intersect():
    nights, weekend = [window("0 22 * * *", "4h"), window("0 12 * * *")], [window("0 0 * * SAT", "48h")]

    assert opening("2027-01-13T03:00:00", nights, None) == ("01-13T12:00", "01-13T13:00")
    assert opening("2027-01-13T03:00:00", nights, weekend) == ("01-16T00:00", "01-16T02:00")
    assert not merged(nights, weekend).never_overlap


def test_layers_that_meet_only_in_summer_overlap():
    layers = [window("0 2 * * *", zone="Europe/Berlin")], [window("0 0 * * *")]

    assert opening("2027-01-13T03:00:00", *layers) == ("03-29T00:00", "03-29T01:00")


@pytest.mark.parametrize(
    "layers",
    [
        ([window("0 2 * * *")], [window("0 3 * * *")]),
        ([window("*/2 * * * *", "1m")], [window("1-59/2 * * * *", "1m")]),
    ],
)
def test_layers_that_only_touch_never_overlap(layers):
    assert merged(*layers).never_overlap


def test_a_repair_waits_for_the_window_and_the_controller_wakes_then():
    pool = Pool(repair="Migrate", disruptionWindows=[NIGHTLY])

    pool.put("a", "h2")
    assert f"repair waits: the next disruption window opens at {OPENS}" in pool.status("a")["message"]
    assert (pool.migrations(), pool.decide(), timestamp(pool.wake_at)) == ([], [], OPENS)

    wait_until(pool, OPENS)
    assert pool.migrations() == [("a", "h1")]


def test_rebalancing_begins_in_one_window_and_goes_on_in_the_next():
    pool = stacked(disruptionWindows=NIGHTLY | {"duration": "5m"})
    assert f"the next disruption window opens at {OPENS}" in balance(pool, "a")
    assert (pool.migrations(), pool.decide(), timestamp(pool.wake_at)) == ([], [], OPENS)

    wait_until(pool, OPENS)
    wait_until(pool, CLOSES)
    assert (len(pool.migrations()), timestamp(pool.wake_at)) == (1, "2027-01-17T01:00:00Z")

    pool.wait(pool.wake_at - pool.now)
    assert len(pool.migrations()) == 2


@pytest.mark.parametrize(("mode", "migrations"), [("Enforce", 0), ("PlaceOnly", 0), ("Observe", 1)])
def test_another_layer_can_narrow_the_windows_unless_it_only_observes(mode, migrations):
    pool = Pool(repair="Migrate", disruptionWindows=[window("0 6 * * *", "6h")])
    pool.add(policy("nights", {"mode": mode, "disruptionWindows": [NIGHTLY]}))

    pool.put("a", "h2")

    assert len(pool.migrations()) == migrations
    assert migrations or "do not overlap within a year" in pool.status("a")["message"]


@pytest.mark.parametrize("field", ["repair", "rebalance"])
def test_a_mark_is_withdrawn_when_the_window_closes(field):
    fields = {"repair": "Replace", "terms": apart(), "rebalance": "None"} if field == "repair" else {field: "Replace"}
    pool = stacked("a b", trouble=health_check, disruptionWindows=[NIGHTLY], **fields)

    wait_until(pool, OPENS)
    pool.wait(601)
    assert (len(pool.annotated(names.REMEDIATE)), timestamp(pool.wake_at)) == (1, CLOSES)

    wait_until(pool, CLOSES)
    assert pool.annotated(names.REMEDIATE) == []


def test_windows_do_not_delay_the_way_back_from_maintenance():
    pool = emptied(Pool(maintenance="Yield", disruptionWindows=[NIGHTLY]))

    pool.set_host("h1")

    assert pool.migrations() == [("a", "h1")]


def test_windows_do_not_delay_an_evacuation():
    pool = Pool("a b", drs="disabled", evacuation=["Migrate"], disruptionWindows=[NIGHTLY])

    pool.set_host("h1", DRAINING)

    assert pool.migrations() == [("a", "h3")]


def test_repair_moves_the_peer_of_a_protected_machine_or_says_why_nothing_moves():
    pool = Pool(repair="Migrate")
    annotate(pool, "a b", names.DO_NOT_DISRUPT, "true")

    pool.put("a", "h2")
    assert pool.migrations() == []
    assert f"repair waits: the Machine has the annotation {names.DO_NOT_DISRUPT}" in pool.status("a")["message"]

    annotate(pool, "b", names.DO_NOT_DISRUPT, "false")
    pool.settle()
    assert pool.migrations() == [("b", "h1")]


@pytest.mark.parametrize(("protected", "migration"), [("a", ("b", "h3")), ("b", ("a", "h1"))])
def test_of_two_vms_that_must_be_together_the_protected_one_stays(protected, migration):
    pool = Pool("a b", terms=together(), drs="disabled", repair="Migrate")
    annotate(pool, protected, names.DO_NOT_DISRUPT, "true")

    pool.put("a", "h3")

    assert pool.migrations() == [migration]


@pytest.mark.parametrize(("marked_by", "stays"), [(names.REMEDIATE_BY_US, False), ("someone", True)])
def test_the_annotation_withdraws_our_mark_and_no_other(marked_by, stays):
    pool = Pool(repair="Replace")
    pool.put("a", "h2")
    (marked,) = pool.annotated(names.REMEDIATE)

    annotate(pool, marked, names.REMEDIATE, marked_by)
    annotate(pool, marked, names.DO_NOT_DISRUPT, "true")
    pool.settle()

    assert pool.annotated(names.REMEDIATE) == [marked] * stays


def test_a_protected_vm_that_has_yielded_is_not_migrated_back():
    pool = emptied(Pool(maintenance="Yield"))
    annotate(pool, "a", names.DO_NOT_DISRUPT, "true")

    pool.set_host("h1")
    assert pool.migrations() == []
    assert f"cannot come back yet: the Machine has the annotation {names.DO_NOT_DISRUPT}" in pool.status("a")["message"]

    annotate(pool, "a", names.DO_NOT_DISRUPT, None)
    pool.settle()
    assert pool.migrations() == [("a", "h1")]


@pytest.mark.parametrize(
    ("host_state", "annotations", "why"),
    [
        (DRAINING, {}, "h4, which runs other, is entering maintenance"),
        (DOWN, {names.YIELDED: "h4"}, "other has yielded to maintenance"),
        (HostState.DISCONNECTED, {names.YIELDED: "h4"}, "other has yielded to maintenance"),
        (DOWN, {names.EVACUATION: "{}"}, "other is being evacuated"),
    ],
)
@pytest.mark.parametrize("field", ["repair", "rebalance"])
def test_nothing_is_repaired_or_rebalanced_during_the_maintenance_of_another_pool(field, host_state, annotations, why):
    def maintenance(pool):
        pool.add_machines("other", apart() | {"maintenance": "Yield"})
        pool.settle()
        pool.vcenter.put("other", "h4")
        pool.vcenter.set_state("h4", host_state)
        pool.patch(names.MACHINE, "other", {"metadata": {"annotations": annotations}})
        pool.declare((apart() if field == "repair" else prefers()) | {field: "Migrate"})

    pool = stacked("a b", site=4, rebalance="None", trouble=maintenance)

    assert pool.migrations() == []
    assert f"{field} waits: {why}" in pool.status("a")["message"]


def test_a_repair_does_not_wait_for_ever_for_a_yielded_vm_that_may_not_return():
    pool = emptied(Pool(maintenance="Yield", repair="Migrate"))
    annotate(pool, "a b", names.DO_NOT_DISRUPT, "true")
    pool.set_host("h1")

    pool.put("c", "h2")

    assert ([name for name, _ in pool.migrations()], pool.annotated(names.YIELDED)) == (["c"], ["a"])
