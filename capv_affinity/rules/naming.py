"""Builds rule names, such as capv-affinity-prod-workers-1a2b3c4d-0.

A name does not depend on members or Kubernetes UIDs, so it survives an upgrade, a restore and `clusterctl move`.

Controllers of two providers may know the same VMs, so the members of a rule do not show whose it is. A provider's mark
does, as in capv-affinity-_mark-prod-workers-1a2b3c4d-0.
"""

import hashlib
import json
import re
from typing import NamedTuple

from capv_affinity.inventory.model import RULE_PREFIX, Rule
from capv_affinity.scheduler.constraints import Peers

MAX_LENGTH = 80
_HASH_LENGTH = 8
_SPLIT = "_split"  # no Cluster or pool can have an underscore in its name
_SUFFIX_ROOM = len("-9999-hosts")  # room for the ordinal, and for the suffix of a VM-host rule's groups


class Author(NamedTuple):
    """What tells a rule from one that another installation would write for a pool of the same name."""

    endpoint: str
    mark: str = ""


def stem(peers: Peers, author: Author, *purpose: object) -> str:
    prefix = f"{RULE_PREFIX}_{author.mark}-" if author.mark else RULE_PREFIX
    identity = json.dumps([*peers, author.endpoint if peers.cluster else "", *purpose])
    digest = hashlib.sha256(identity.encode()).hexdigest()[:_HASH_LENGTH]
    cluster, pool = peers.cluster or peers.namespace, peers.pool.partition("/")[2]
    words = pool if pool.startswith(f"{cluster}-") else f"{cluster}-{pool}"
    room = MAX_LENGTH - len(prefix) - len(digest) - 1 - _SUFFIX_ROOM
    return f"{prefix}{re.sub('[^a-z0-9.]+', '-', words.lower())[:room].strip('-')}-{digest}"


def split_stem(peers: Peers, author: Author, side: str) -> str:
    """Return the stem for a rule that is stricter than declared. Administrators and `is_split` see "_split" in it."""
    words, _, digest = stem(peers, author, "split", side).rpartition("-")
    return f"{words[: MAX_LENGTH - _SUFFIX_ROOM - len(digest) - len(_SPLIT) - 1].rstrip('-')}{_SPLIT}-{digest}"


def is_split(rule: Rule) -> bool:
    return stem_of(stem_of(rule.name)).endswith(_SPLIT)


def mark_of(rule: Rule) -> str:
    if not rule.name.startswith(f"{RULE_PREFIX}_"):
        return ""
    return rule.name.removeprefix(f"{RULE_PREFIX}_").partition("-")[0]


def is_written_by(rule: Rule, mark: str) -> bool:
    """Return whether a rule is by a controller of the provider with this mark, in this or another cluster."""
    return rule.has_our_prefix and mark_of(rule) == mark


def stem_of(name: str) -> str:
    return name.rpartition("-")[0]
