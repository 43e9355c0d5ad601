"""How a stream's clock is read, for points and frames alike."""

import re
from datetime import UTC, datetime
from math import hypot

from kinestream.errors import InputError
from kinestream_schemas.frames import Frame
from kinestream_schemas.limits import MAX_TIME_S
from kinestream_schemas.trajectories import TICKS_PER_SECOND, TimeUnit

RESTART_S = 0.25  # a clock that goes back further than this has restarted
ISO_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d")


def in_seconds(times: list[float], unit: TimeUnit | None) -> list[float]:
    """A new list."""
    unit = unit or "s"
    seconds = times[:] if unit == "s" else [t / TICKS_PER_SECOND[unit] for t in times]
    # No time is larger than their norm, which is quicker to find.
    if hypot(*seconds) >= MAX_TIME_S and (largest := max(max(seconds), -min(seconds))) >= MAX_TIME_S:
        raise InputError(
            f"the time {largest * TICKS_PER_SECOND[unit]:.0f} is too large to be in {unit}; "
            "set --time-unit (ms, us or ns) for the file, or with `kinestream stream set`"
        )
    return seconds


def frame_time(frame: Frame, unit: TimeUnit | None, received: float | None) -> float:
    return (received or 0.0) if frame.t is None else in_seconds([frame.t], frame.time_unit or unit)[0]


def epoch_seconds(text: str) -> float:
    """Of an ISO date. One with no zone is in UTC."""
    moment = datetime.fromisoformat(text.strip())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
