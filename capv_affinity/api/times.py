"""Between Unix time and the timestamps of Kubernetes."""

from datetime import UTC, datetime

from capv_affinity.api.objects import Json, dig


def timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def moment_of(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def created(obj: Json | None) -> float:
    """Zero for what has not been applied yet."""
    text = dig(obj, "metadata", "creationTimestamp")
    return moment_of(text) if text else 0.0
