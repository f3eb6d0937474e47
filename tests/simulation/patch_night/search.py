"""Finds the seeds that could reach a state. A seed draws its fleet and its troubles first, which costs very little."""

from tests.simulation.patch_night.night import PatchNight

SEEDS = 3000


def nights(is_promising, first=0):
    return filter(is_promising, map(PatchNight, range(first, SEEDS)))


def plans(trouble, cue=None):
    return lambda night: any(kind == trouble and cue in (None, when) for kind, when in night.people.planned)
