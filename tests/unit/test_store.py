"""The watch and the answers to our own writes arrive in any order. The newest version has to win."""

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
