"""Converts the times that sensors and files give into seconds, for points and frames alike."""

import re
from datetime import UTC, datetime
from math import hypot

from kinestream.errors import InputError
from kinestream_schemas.frames import Frame
from kinestream_schemas.limits import MAX_TIME_S
from kinestream_schemas.trajectories import TICKS_PER_SECOND, TimeUnit

RESTART_S = 0.25  # A clock that goes back further than this has restarted, which begins a new run.
ISO_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d")


def in_seconds(times: list[float], unit: TimeUnit | None) -> list[float]:
    """The times in seconds, as a new list. A time that is too large for its unit raises an InputError."""
    unit = unit or "s"
    seconds = times[:] if unit == "s" else [t / TICKS_PER_SECOND[unit] for t in times]
    # No time is larger than the Euclidean norm of them all, which is quicker to compute than their maximum.
    if hypot(*seconds) >= MAX_TIME_S and (largest := max(max(seconds), -min(seconds))) >= MAX_TIME_S:
        raise InputError(
            f"the time {largest * TICKS_PER_SECOND[unit]:.0f} is too large to be in {unit}; "
            "set --time-unit (ms, us or ns) for the file, or with `kinestream stream set`"
        )
    return seconds


def frame_time(frame: Frame, unit: TimeUnit | None, received: float | None) -> float:
    """A frame's time in seconds. A frame that has none takes the time at which Kafka received it."""
    return (received or 0.0) if frame.t is None else in_seconds([frame.t], frame.time_unit or unit)[0]


def epoch_seconds(text: str) -> float:
    """The seconds since 1970 of an ISO 8601 date. A date with no time zone is taken to be in UTC."""
    moment = datetime.fromisoformat(text.strip())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
