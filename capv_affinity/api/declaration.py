"""The placement language: what an annotation or a policy says about its Machines."""

from functools import lru_cache
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field

from capv_affinity.api.documents import DocumentError, load_documents
from capv_affinity.api.model import InvalidError, Model, shorten, suggest
from capv_affinity.api.selectors import LabelSelector

MAX_ANNOTATION_BYTES = 64 * 1024

TOPOLOGY_KEYS = {
    "vmware.io/hostname": "vmware.io/hostname",
    "host": "vmware.io/hostname",
    "kubernetes.io/hostname": "vmware.io/hostname",
    "vmware.io/clustername": "vmware.io/clustername",
    "cluster": "vmware.io/clustername",
}


def _topology_key(key: str) -> str:
    if key not in TOPOLOGY_KEYS:
        raise ValueError(f"unknown topology key {shorten(key)!r}; {suggest(key, TOPOLOGY_KEYS)}")
    return TOPOLOGY_KEYS[key]


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


TopologyKey = Annotated[str, Field(max_length=317), AfterValidator(_topology_key)]


class Term(Model):
    topology_key: TopologyKey
    """What peers may not share: vmware.io/hostname (or host), or vmware.io/clustername (or cluster)."""
    label_selector: LabelSelector | None = None
    """The peers, among the Machines of the same Cluster. Unset, they are the Machine's own pool."""


class VmTerms(Model):
    required: Annotated[tuple[Term, ...], Field(max_length=32), BeforeValidator(_as_list)] = Field(
        (), alias="requiredDuringSchedulingIgnoredDuringExecution"
    )
    """A Machine waits until a host satisfies all of these."""


class Declaration(Model):
    mistaken_for: ClassVar = {"podAntiAffinity": "vmAntiAffinity", "antiAffinity": "vmAntiAffinity"}

    vm_anti_affinity: VmTerms = VmTerms()
    """Keeps the VM away from its peers."""


@lru_cache(maxsize=4096)
def parse_annotation(text: str) -> Declaration:
    if len(text.encode(errors="replace")) > MAX_ANNOTATION_BYTES:
        raise InvalidError(f"is larger than {MAX_ANNOTATION_BYTES // 1024} KiB")
    try:
        documents = [document for document in load_documents(text) if document is not None]
    except DocumentError as error:
        raise InvalidError(f"is not valid YAML or JSON: {error}") from None
    if len(documents) != 1:
        raise InvalidError("holds several documents" if documents else "is empty")
    return Declaration.parse(documents[0])
