"""Keeps a replica that has lost its Lease from writing. The Lease is asked at the last moment before each request."""

from collections.abc import Callable
from typing import TypeVar

from capv_affinity.vsphere.connection import Endpoint
from capv_affinity.vsphere.session import Session

T = TypeVar("T")


class DeposedError(Exception):
    """This replica is no longer the leader, and nothing was sent."""


class Fence:
    def __init__(self, is_leader: Callable[[], bool]) -> None:
        self._is_leader = is_leader

    def check(self) -> None:
        if not self._is_leader():
            raise DeposedError("this replica is no longer the leader")

    def session(self, endpoint: Endpoint) -> Session:
        return _FencedSession(endpoint, self)


class _FencedSession(Session):
    """All that it can still do afterwards is log out."""

    def __init__(self, endpoint: Endpoint, fence: Fence) -> None:
        super().__init__(endpoint)
        self._fence = fence

    def call(self, request: Callable[[], T]) -> T:
        def checked() -> T:
            self._fence.check()  # again, since a login may have come in between
            return request()

        self._fence.check()
        return super().call(checked)
