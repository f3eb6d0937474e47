"""The watch and the answers to our own writes arrive in any order. The newest version has to win."""

import json
from copy import deepcopy
from itertools import permutations

import pytest

from capv_affinity.api.objects import Unknown
from capv_affinity.kube.store import Store

KEY = ("default", "a")


def at(version, uid="first"):
    return {"metadata": {"namespace": "default", "name": "a", "uid": uid, "resourceVersion": str(version)}}


@pytest.fixture
def store():
    store = Store()
    store.replace([at(8)], "8")
    return store


def test_a_store_is_unknown_before_its_first_list_and_not_empty():
    store = Store()
    store.on_answer(at(1))

    assert isinstance(store.read(), Unknown)


def test_a_store_in_doubt_is_unknown_until_it_is_listed_again(store):
    store.doubt(Unknown("the watch broke"))
    assert store.read() == Unknown("the watch broke")

    store.replace([], "9")
    assert store.read() == {}


@pytest.mark.parametrize("answers", list(permutations([9, 10, 11])), ids=str)
def test_the_newest_answer_wins_and_a_lagging_watch_does_not_undo_it(store, answers):
    for version in answers:
        store.on_answer(at(version))
    store.on_event("MODIFIED", at(9))

    assert store.read() == {KEY: at(11)}


def test_a_late_answer_does_not_bring_a_deleted_object_back(store):
    store.on_event("DELETED", at(10))
    store.on_answer(at(9))

    assert store.read() == {}


def test_a_late_deletion_does_not_remove_a_successor_of_the_same_name(store):
    store.on_answer(at(10, "second"))
    store.on_event("DELETED", at(9))
    store.on_gone(KEY, "first")

    assert store.read() == {KEY: at(10, "second")}


def test_an_object_that_a_live_read_missed_is_gone_at_once(store):
    store.on_gone(KEY, "first")

    assert store.read() == {}


def test_a_list_that_began_before_our_write_does_not_undo_it(store):
    store.on_answer(at(10))
    store.replace([at(8)], "9")

    assert store.read() == {KEY: at(10)}


@pytest.mark.parametrize("restored", [[at(3)], []], ids=["older", "absent"])
def test_a_list_from_a_restored_etcd_replaces_what_seems_newer(store, restored):
    store.replace(restored, "5")

    assert list(store.read().values()) == restored


def test_a_bookmark_adds_no_object(store):
    store.on_event("BOOKMARK", {"metadata": {"resourceVersion": "20"}})

    assert store.read() == {KEY: at(8)}


def test_a_reading_does_not_change_afterwards(store):
    reading = store.read()
    store.on_event("DELETED", at(9))

    assert reading == {KEY: at(8)}


def test_what_has_not_changed_is_the_very_same_object(store):
    other = {"metadata": {"name": "b", "resourceVersion": "9"}, "spec": {"disks": [1]}, "status": {"phase": "New"}}
    store.on_event("ADDED", other)
    before = store.read()
    assert store.read() is before

    store.on_event("MODIFIED", deepcopy(other) | {"metadata": {"name": "b", "resourceVersion": "10"}, "status": {}})

    after = store.read()
    assert (after["", "b"]["status"], before["", "b"]["status"]) == ({}, {"phase": "New"})
    assert after[KEY] is before[KEY]
    assert after["", "b"]["spec"] is before["", "b"]["spec"]


def test_an_echo_a_bookmark_and_a_list_without_news_leave_the_very_same_map(store):
    store.on_answer(at(9))
    before = store.read()

    store.on_event("MODIFIED", at(9))
    store.on_event("BOOKMARK", {"metadata": {"resourceVersion": "20"}})
    store.doubt(Unknown("the watch broke"))
    store.replace([store.as_kept(at(9))], "30")

    assert store.read() is before


def test_what_nothing_reads_is_dropped_and_equal_texts_are_kept_once(store):
    applied = "kubectl.kubernetes.io/last-applied-configuration"
    for version, name in ((9, "b"), (10, "c")):
        metadata = {"name": name, "resourceVersion": str(version), "managedFields": [{}], "annotations": {applied: "x"}}
        machine = {"kind": "Machine", "metadata": metadata, "status": {"phase": "Running", "nodeInfo": {}}}
        store.on_event("ADDED", json.loads(json.dumps(machine)))

    b, c = store.read()["", "b"], store.read()["", "c"]

    assert b["metadata"] == {"name": "b", "resourceVersion": "9", "annotations": {}}
    assert b["status"] == {"phase": "Running"}
    assert b["status"]["phase"] is c["status"]["phase"]
