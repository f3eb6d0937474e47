"""The model of a disruption window. Its libraries are imported on first use, as few declarations have one."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from functools import cache
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from capv_affinity.api.model import Model, nearest, shorten

_LONGEST = 31 * 24 * 3600
_ANY_TIME = datetime(2030, 1, 1, tzinfo=UTC)


def _firings(schedule: str, after: datetime) -> Iterator[datetime]:
    from cronsim import CronSim, CronSimError

    try:
        return CronSim(schedule, after)
    except (CronSimError, ValueError) as error:
        raise ValueError(f"{shorten(schedule)!r} is not a valid cron schedule: {str(error).lower()}") from None


def _check_schedule(schedule: str) -> str:
    if len(schedule.split()) != 5:
        fields = 'minute, hour, day of month, month and day of week, as in "0 2 * * SAT"'
        raise ValueError(f"{shorten(schedule)!r} is not a cron schedule of five fields: {fields}")
    if next(_firings(schedule, _ANY_TIME), None) is None:
        raise ValueError(f"{shorten(schedule)!r} never fires, because no date matches it")
    return schedule


def _seconds(duration: str) -> int:
    match = re.fullmatch(r"(?:([0-9]{1,6})h)?(?:([0-9]{1,6})m)?", duration)
    if match is None:
        raise ValueError(f"{shorten(duration)!r} is not a duration in hours and minutes, such as 4h, 90m or 1h30m")
    return int(match[1] or 0) * 3600 + int(match[2] or 0) * 60


def _check_duration(duration: str) -> str:
    if not 0 < _seconds(duration) <= _LONGEST:
        raise ValueError(f"must be from 1m to {_LONGEST // 3600}h")
    return duration


@cache
def _zone_names() -> set[str]:
    from zoneinfo import available_timezones

    return available_timezones() - {"localtime"}  # That one differs from machine to machine.


def _check_zone(name: str) -> str:
    if name not in _zone_names():
        meant = nearest(name, sorted(_zone_names()))
        hint = f"did you mean {meant}?" if meant else "use an IANA name such as Europe/Berlin"
        raise ValueError(f"unknown time zone {shorten(name)!r}; {hint}")
    return name


class DisruptionWindow(Model):
    mistaken_for: ClassVar = {"cron": "schedule", "start": "schedule", "tz": "timeZone", "end": "duration"}

    schedule: Annotated[str, Field(max_length=256), AfterValidator(_check_schedule)]
    """When the window opens, as a cron schedule of five fields."""
    duration: Annotated[str, Field(max_length=16), AfterValidator(_check_duration)]
    """How long it stays open, such as 4h or 1h30m. This is elapsed time, also on a night when the clocks change."""
    time_zone: Annotated[str, Field(max_length=64), AfterValidator(_check_zone)] = "UTC"
    """The IANA time zone of the schedule, such as Europe/Berlin. The default is UTC."""

    def first_ending_after(self, moment: float) -> tuple[float, float]:
        """Return the start and end of the first opening that has not ended at `moment`."""
        seconds, zone = _seconds(self.duration), self._zone()
        # The library counts in local time. Starting in an hour that repeats, it can give a time from its first pass.
        starts = (each.timestamp() for each in _firings(self.schedule, datetime.fromtimestamp(moment - seconds, zone)))
        start = next((start for start in starts if start + seconds > moment), float("inf"))
        return start, start + seconds

    def _zone(self) -> tzinfo:
        from zoneinfo import ZoneInfo

        return ZoneInfo(self.time_zone)
