"""The sandbox's apiserver as its administrator sees it, in plain JSON. Shares no code with the product."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import urllib3

from sandboxlib import SandboxError
from sandboxlib.folder import Folder

Object = dict[str, Any]

DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class KubeError(SandboxError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Resource:
    api_version: str
    plural: str
    namespaced: bool


class Kube:
    """Objects are named by kind alone, in the preferred version. A cluster-scoped kind ignores the namespace."""

    def __init__(self, folder: Folder) -> None:
        self._resources: dict[str, Resource] = {}
        self._pool = urllib3.HTTPSConnectionPool(
            "127.0.0.1",
            folder.settings.ports["kube-apiserver"],
            ca_certs=str(folder.pki / "ca.crt"),
            cert_file=str(folder.pki / "admin.crt"),
            key_file=str(folder.pki / "admin.key"),
            maxsize=32,
            retries=False,
            timeout=60,
        )

    def apply(self, obj: Object, *, dry_run: bool = False) -> Object:
        metadata = obj["metadata"]
        path = self.path(obj["kind"], metadata.get("namespace"), metadata["name"], obj["apiVersion"])
        query = "fieldManager=sandbox&force=true" + ("&dryRun=All" if dry_run else "")
        return self.request("PATCH", f"{path}?{query}", obj, "application/apply-patch+yaml")

    def get(self, kind: str, namespace: str | None, name: str) -> Object | None:
        return self._unless_missing("GET", self.path(kind, namespace, name))

    def items(self, kind: str, namespace: str | None = None, selector: str = "") -> list[Object]:
        path = f"{self.path(kind, namespace)}?{urlencode({'labelSelector': selector})}"
        return list(self.request("GET", path)["items"])

    def patch(self, kind: str, namespace: str | None, name: str, patch: Object) -> Object:
        return self.request("PATCH", self.path(kind, namespace, name), patch, "application/merge-patch+json")

    def delete(self, kind: str, namespace: str | None, name: str) -> None:
        self._unless_missing("DELETE", self.path(kind, namespace, name))

    def watch(self, kind: str, version: str) -> Iterator[Object]:
        """Changes in every namespace since that resource version, until the server ends the watch."""
        path = f"{self.path(kind)}?watch=true&resourceVersion={version}"
        try:
            response = self._pool.request("GET", path, preload_content=False, timeout=None)
            if response.status >= 300:  # An apiserver that is starting answers with a Status, which is no event.
                raise KubeError(f"watching {kind}: {response.data.decode()}", response.status)
            yield from map(json.loads, response)
        except urllib3.exceptions.HTTPError as error:
            raise KubeError(f"watching {kind}: {error}") from error

    def request(self, method: str, path: str, body: Object | None = None, media: str = "application/json") -> Object:
        headers = {"Accept": media} if body is None else {"Content-Type": media}
        try:
            response = self._pool.request(method, path, body=body and json.dumps(body), headers=headers)
        except urllib3.exceptions.HTTPError as error:
            raise KubeError(f"{method} {path}: {error}") from error
        is_json = response.headers.get("Content-Type", "").startswith("application/json")
        answer: Object = response.json() if is_json else {"message": response.data.decode()}
        if response.status >= 300:
            raise KubeError(f"{method} {path}: {answer.get('message')}", response.status)
        return answer

    def path(self, kind: str, namespace: str | None = None, name: str = "", api_version: str = "") -> str:
        resource = self.resource(kind)
        version = api_version or resource.api_version
        scope = ["namespaces", namespace] if namespace and resource.namespaced else []
        return "/" + "/".join(
            filter(None, ["apis" if "/" in version else "api", version, *scope, resource.plural, name])
        )

    def resource(self, kind: str) -> Resource:
        if kind not in self._resources:
            self._discover()
        if kind not in self._resources:
            raise KubeError(f"the apiserver does not serve the kind {kind}")
        return self._resources[kind]

    def _discover(self) -> None:
        """The server lists groups and versions by priority, so the first to serve a kind is the preferred one."""
        for root in ("/api", "/apis"):
            for group in self.request("GET", root, media=DISCOVERY)["items"]:
                for version in group["versions"]:
                    api_version = f"{group['metadata'].get('name', '')}/{version['version']}".lstrip("/")
                    for each in version.get("resources", []):
                        resource = Resource(api_version, each["resource"], each["scope"] == "Namespaced")
                        self._resources.setdefault(each["responseKind"]["kind"], resource)

    def _unless_missing(self, method: str, path: str) -> Object | None:
        try:
            return self.request(method, path)
        except KubeError as error:
            if error.status == 404:
                return None
            raise


def condition(obj: Object, name: str) -> Object:
    """That condition of an object's status, or an empty one."""
    return next((each for each in obj.get("status", {}).get("conditions") or [] if each["type"] == name), {})
