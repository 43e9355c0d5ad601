"""A clock that cannot be right is reported by `recognize`, `teach` and the gateway, and a good one never is."""

import warnings

import numpy as np
import pytest

from kinestream import Engine, Trajectory
from kinestream.errors import CannotFireWarning, InputError
from kinestream.gateway.stream_registry import StreamRegistry
from kinestream.records import PlainRecord
from kinestream.stage import Diagnostic, Item, Options
from kinestream.stages.encoder.stage import Encoder
from kinestream_schemas.dead_letters import DeadLetter
from kinestream_schemas.topics import DEAD_LETTERS, TRAJECTORIES

STEPS = np.arange(400)
BAD_CLOCKS = {
    "milliseconds at 500 Hz": (2.0 * STEPS, "--time-unit"),
    "milliseconds with a short step": (np.cumsum(np.where(STEPS == 2, 1, 33)), "--time-unit"),
    "milliseconds with repeats": (16.0 * (STEPS // 2), "--time-unit"),
    "whole seconds": (STEPS // 30, "--fps"),
    "days": (46_000 + STEPS / 30 / 86_400, "--fps"),
    "stuck": (0 * STEPS, "--fps"),
    "stuck later": (np.minimum(STEPS, 50) / 30, "--fps"),
}
GOOD_CLOCKS = {
    "steady": STEPS / 60,
    "batches": STEPS // 100 / 10,
    "pauses": STEPS / 60 + 5 * (STEPS // 20),
    "two a second": STEPS / 2,
}


def circling(t):
    return Trajectory(t=t, x=np.cos(STEPS / 10), y=np.sin(STEPS / 10))


def reports(engine, path, size):
    encoder = Encoder(engine.library, Options())
    state = encoder.state_type()
    outputs = [output for points in path.messages(size) for output in encoder.read(Item("s", points, state))]
    return [output.reason for output in outputs if isinstance(output, Diagnostic)]


def record(message):
    return PlainRecord(0, 0, b"s", message.model_dump_json(exclude_unset=True).encode(), ())


@pytest.mark.parametrize(("t", "flag"), BAD_CLOCKS.values(), ids=BAD_CLOCKS)
def test_a_bad_clock_is_reported_everywhere(engine, t, flag):
    with pytest.warns(CannotFireWarning, match=flag):
        engine.recognize(path := circling(t))
    with pytest.raises(InputError, match=flag):
        Engine().teach("circle", path)
    (reason,) = reports(engine, path, 1)
    registry = StreamRegistry()
    registry.observe(TRAJECTORIES, [*map(record, path.messages(1))], True)
    letter = DeadLetter(
        service="encoder", topic="trajectories", partition=0, offset=0, stream="s", reason=reason, payload=""
    )
    registry.observe(DEAD_LETTERS, [record(letter)], True)
    assert flag in registry.describe(engine.library, "s").problem


@pytest.mark.parametrize("t", GOOD_CLOCKS.values(), ids=GOOD_CLOCKS)
def test_a_good_clock_is_not(engine, t):
    assert reports(engine, circling(t), 1) == reports(engine, circling(t), 1000) == []
    Engine().teach("circle", circling(t))


def test_a_slow_sensor_is_believed_once_it_has_been_taught_from():
    (engine := Engine()).teach("circle", circling(STEPS)[:63])
    with warnings.catch_warnings(action="error"):
        engine.recognize(circling(STEPS))


@pytest.mark.parametrize(
    ("x", "y", "reason"),
    [([1, 1 + 2e-16], [1, 1], "no movement"), ([0, 2, None, 8], [10, 5, None, 5], "tracking was lost")],
)
def test_a_degenerate_example_is_refused(x, y, reason):
    with pytest.raises(InputError, match=reason):
        Engine().teach("a", Trajectory(x=x, y=y))


def test_a_status_has_the_rate_and_the_dropped_points(engine):
    (path := circling(STEPS / 50)).x[[3, 200]] = np.nan
    (registry := StreamRegistry()).observe(TRAJECTORIES, [*map(record, path.messages(1))], True)
    status = registry.describe(engine.library, "s")
    assert (status.rate_hz, status.dropped_points, status.problem) == (50, 2, None)


def test_a_problem_stays_after_its_run_ends(engine):
    records = [*map(record, circling(17 * STEPS).messages(1, end=False)), PlainRecord(0, 0, b"s", b'{"end": true}', ())]
    (registry := StreamRegistry()).observe(TRAJECTORIES, records, True)
    assert "every step is a gap" in registry.describe(engine.library, "s").problem
