"""Every state that a site's objects of one kind pass through, so that a test misses no moment between two reads."""

import threading
from collections.abc import Iterator

from sandboxlib.kube import Object
from tests.e2e.support.site import Site


class History:
    def __init__(self, site: Site, kind: str) -> None:
        self._site, self._kind = site, kind
        kube = site.sandbox.kube
        listing = kube.request("GET", kube.path(kind))
        self._states = [self._own(listing["items"])]
        self._error: Exception | None = None
        threading.Thread(target=self._follow, args=(listing["metadata"]["resourceVersion"],), daemon=True).start()

    def states(self) -> list[dict[str, Object]]:
        """The objects by name after each change, oldest first, up to now."""

        def is_current() -> bool:
            assert self._error is None, f"the watch of {self._kind} broke: {self._error}"
            return _versions(self._states[-1]) == _versions(self._own(self._site.items(self._kind)))

        self._site.eventually(f"the watch of {self._kind} to catch up", is_current)
        return list(self._states)

    def _follow(self, version: str) -> None:
        try:
            for event in self._events(version):
                for name, obj in self._own([event["object"]]).items():
                    others = {key: each for key, each in self._states[-1].items() if key != name}
                    self._states.append(others if event["type"] == "DELETED" else others | {name: obj})
        except Exception as error:
            self._error = error

    def _events(self, version: str) -> Iterator[Object]:
        while not self._site.is_closed:
            for event in self._site.sandbox.kube.watch(self._kind, version):
                assert event["type"] != "ERROR", event["object"]
                if self._site.is_closed:
                    return
                version = event["object"]["metadata"]["resourceVersion"]
                yield event

    def _own(self, objects: list[Object]) -> dict[str, Object]:
        """A Node goes by the name of its Machine."""
        site, named = self._site.name, ((obj["metadata"], obj) for obj in objects)
        return {
            metadata["name"].removesuffix(f".{site}"): obj
            for metadata, obj in named
            if metadata.get("namespace", metadata["name"].rpartition(".")[2]) == site
        }


def _versions(objects: dict[str, Object]) -> dict[str, str]:
    return {name: obj["metadata"]["resourceVersion"] for name, obj in objects.items()}
