"""The names that exporting programs give to the columns of a trajectory table."""

import re

SYNONYMS = {"time": "t", "timestamp": "t", "frame_idx": "frame"}
LONGITUDES = {"lon", "lng", "long", "longitude"}
LATITUDES = {"lat", "latitude"}
# Any of these words in a column's name suggests a time, as in `client timestamp` or `header.stamp`.
TIME_WORDS = {
    *("t", "ts", "time", "times", "timestamp", "timestamps", "stamp", "datetime", "date", "clock", "elapsed", "epoch"),
    *("utc", "sec", "secs", "second", "seconds", "ms", "msec", "millis", "milliseconds", "usec", "micros"),
    *("microseconds", "nsec", "nsecs", "nanosec", "nanos", "nanoseconds", "zeit", "temps", "tiempo", "tempo", "tijd"),
}
# These words mark a length of time, or something else that is not the moment of a row.
NOT_TIME_WORDS = {"delta", "dt", "diff", "duration", "interval", "exposure", "reaction", "latency", "per", "zone"}
# Names for the other roles, without their punctuation and without a last word such as `id`. Earlier ones are preferred.
USUAL_NAMES = {
    "frame": ("frame",),
    "stream": (
        *("track", "tracking", "tracker", "trajectory", "animal", "individual", "particle", "person", "player"),
        *("subject", "participant"),
    ),
    "recording": ("trial", "take", "repetition", "rep", "attempt"),
}
NUMBERING_WORDS = {"id", "idx", "index", "no", "nr", "num", "number", "name"}
MAX_HEADER_CELL_LENGTH = 200  # No unit is looked for in a cell this long, on which the pattern could be slow.

_WITH_UNIT = re.compile(r"(.+?)\s*(?:[(\[](.*)[)\]]|[_ /](s|ms|us|ns|sec|seconds|px|mm|cm|m))")


def split_unit(cell: str) -> tuple[str, str | None]:
    """A header cell's name and unit.

    >>> split_unit("Time (ms)"), split_unit("x")
    (('time', 'ms'), ('x', None))
    """
    name = cell.strip().lower()
    match = _WITH_UNIT.fullmatch(name) if len(name) < MAX_HEADER_CELL_LENGTH else None
    return (match[1], (match[2] or match[3] or "").strip()) if match else (name, None)


def words(cell: str) -> list[str]:
    """
    >>> words("header.timeStamp (ms)")
    ['header', 'time', 'stamp', 'ms']
    """
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).lower())


def suggests_time(cell: str) -> bool:
    name = set(words(cell))
    is_named = name & TIME_WORDS or any(word.endswith(("time", "timestamp")) for word in name)
    return bool(is_named) and not name & (NOT_TIME_WORDS | {"x", "y", "z"})


def stem(cell: str) -> str:
    """A name without the word that says that it is numbered.

    >>> stem("TRACK_ID"), stem("trialNumber"), stem("trackid")
    ('track', 'trial', 'track')
    """
    name = "".join(words(cell))
    return next((name.removesuffix(word) for word in NUMBERING_WORDS if name.endswith(word)), name)


def geographic_axis(cell: str) -> str | None:
    """x for a longitude, and y for a latitude."""
    name, unit = split_unit(cell)
    last = [word for word in words(name) if word not in ("deg", "degrees")][-1:]
    if unit in ("m", "cm", "mm", "px"):
        return None
    return "x" if LONGITUDES.intersection(last) else "y" if LATITUDES.intersection(last) else None
