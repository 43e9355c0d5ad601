"""Which registry are live, which went quiet, and why one cannot fire."""

import json

import numpy as np
import pytest

from kinestream import StreamSettings
from kinestream.gateway import limits
from kinestream.gateway.stream_registry import StreamRegistry
from kinestream.library.library import Library
from kinestream.records import PlainRecord
from kinestream_schemas.topics import FRAMES, TRAJECTORIES
from tests.support.commands import until
from tests.support.drawings import performance
from tests.support.footage import action_engine


def points(*messages, key=b"s"):
    return [PlainRecord(0, 0, key, json.dumps(message).encode(), ()) for message in messages]


def steps(times, **more):
    return points(*({"t": t, "x": t, "y": 0} | more for t in times))


async def test_streams_that_never_passed_the_gateway_are_listed_with_their_problems(system):
    path = performance(["star"])
    await system.client.publish("listed-fine", path)
    await system.client.publish("listed-deep", path.replace(z=path.x))
    await system.client.publish_frame("listed-camera", b"no picture")

    async def all_are_known():
        listed.update({source["id"]: source for source in await system.call("GET", "streams?limit=1000")})
        return {"listed-fine", "listed-deep"} <= listed.keys() and "not a JPEG" in str(listed.get("listed-camera"))

    listed = {}
    await until(all_are_known)
    assert [listed[f"listed-{name}"]["kind"] for name in ("fine", "camera")] == ["path", "camera"]
    assert "problem" not in listed["listed-fine"]
    assert "3-D and every example is 2-D" in (await system.call("GET", "streams/listed-deep"))["problem"]
    await system.call("GET", "streams/listed-never", 404)


def test_a_stream_goes_quiet_and_the_longest_quiet_are_forgotten_first(monkeypatch):
    monkeypatch.setattr(limits, "MAX_KNOWN_STREAMS", 2)
    registry = StreamRegistry(clock=lambda: now)
    for now, key in ((100, b"a"), (101, b"b"), (102, b"a"), (110, b"c"), (111, b"no/id"), (111, None)):  # noqa: B007
        registry.observe(TRAJECTORIES, points({"x": 0, "y": 0}, key=key), True)
    assert [(s.id, s.state, s.quiet_s) for s in registry.latest(Library(), 9)] == [("c", "live", 1), ("a", "quiet", 9)]


@pytest.mark.parametrize(
    ("records", "problem", "mend"),
    [
        (steps(range(0, 200, 16)), "every step is a gap", {"time_unit": "ms"}),
        (steps(range(0, 200, 16), padding="x" * 3000), "every step is a gap", {"max_gap": 20}),
        (points({"t": [*range(0, 32_000, 16)], "x": [0] * 2000, "y": [0] * 2000}), "gap", {"time_unit": "ms"}),
        (steps([1.7e12]), "--time-unit", {"time_unit": "ms"}),
    ],
)
def test_a_problem_goes_as_soon_as_it_is_mended(engine, records, problem, mend):
    registry, library = StreamRegistry(), engine.library
    for record in records:
        registry.observe(TRAJECTORIES, [record], True)
    assert problem in registry.describe(library, "s").problem
    assert (
        registry.describe(library.with_change(library.plan_set_stream("s", StreamSettings(**mend))), "s").problem
        is None
    )


def test_one_pause_or_one_bad_record_long_ago_is_no_problem_and_an_empty_library_is(engine):
    registry = StreamRegistry()
    registry.observe(TRAJECTORIES, [*points("nonsense"), *steps([0, 0.1, 0.2, 0.3, 60])], True)
    assert registry.describe(engine.library, "s").problem is None
    assert "no gesture has been taught" in registry.describe(Library(), "s").problem


def test_a_camera_needs_an_action_and_a_clock():
    registry, library = StreamRegistry(), action_engine().library
    for key, step in ((b"quick", 0.04), (b"slow", 40)):
        frames = [PlainRecord(0, 0, key, b"", [("t", b"%f" % t)]) for t in step * np.arange(20)]
        registry.observe(FRAMES, frames, True)
    assert "no action has been taught" in registry.describe(Library(), "quick").problem
    assert registry.describe(library, "quick").problem is None
    assert "at least 2 to a second" in registry.describe(library, "slow").problem
