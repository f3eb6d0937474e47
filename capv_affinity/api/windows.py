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
_FIELDS = (
    # Each field of a schedule, with the number of its first value and the names of all its values.
    ("minute", 0, [str(n) for n in range(60)]),
    ("hour", 0, [str(n) for n in range(24)]),
    ("day-of-month", 1, [str(n) for n in range(1, 32)]),
    ("month", 1, ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]),
    ("day-of-week", 0, ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]),
)


def _firings(schedule: str, after: datetime) -> Iterator[datetime]:
    from cronsim import CronSim, CronSimError

    try:
        return CronSim(schedule, after)
    except (CronSimError, ValueError) as error:
        cause = str(error).lower()
        raise ValueError(
            f"{shorten(schedule)!r} is not a valid cron schedule: {cause}{_advice(schedule, cause)}"
        ) from None


def _advice(schedule: str, cause: str) -> str:
    """Return how to write a range that wraps around, such as SAT-SUN or 22-2, if that is the cause of the error."""
    for (field, first, names), text in zip(_FIELDS, schedule.upper().split(), strict=False):
        numbers = {name: n for n, name in enumerate(names)} | {str(first + n): n for n in range(len(names))}
        for item in text.split(",") if cause == f"bad {field}" else []:
            start, _, end = item.partition("-")
            if start in numbers and end in numbers and (a := numbers[start]) > (b := numbers[end]):
                parts = (names[a:], names[: b + 1])
                meant = ",".join(part[0] if len(part) == 1 else f"{part[0]}-{part[-1]}" for part in parts)
                return f"; a range cannot wrap around, so write {meant} for {item}"
    return ""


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
        # An abbreviation or an offset is one letter away from a zone with quite another time, as CEST is from EST.
        is_short_form = re.fullmatch(r"[A-Za-z]{0,5}([-+][0-9:]+)?", name) and name.upper() not in _zone_names()
        meant = None if is_short_form else nearest(name, sorted(_zone_names()))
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
