"""Diagnoses why a stream of valid records can never fire an event, as when its times are in the wrong unit.

The services report the reason in a dead letter, and the gateway shows it beside the stream. `teach` refuses an
example whose clock has such a fault.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields

from kinestream.paths.preprocess import GAP, GAP_ADVICE, RESTART, PreprocessState, Samples, preprocess
from kinestream.vision.video import FRAME_RATE_ADVICE, MAX_FRAME_GAP_S
from kinestream_schemas.library import Example, StreamSettings
from kinestream_schemas.trajectories import Points

CANNOT_FIRE = "this stream cannot fire"  # Every diagnosis begins with this, which tells it from a refusal.
MAX_UNUSABLE_STEPS = 10  # A camera's clock is blamed after this many backward, zero or overlong steps in a row.

MIN_TICK_S = 5e-5  # No sensor of movement is this quick, so a shorter step counts as a repeated time.
LONG_TICK_S = 0.45  # A clock that ticks this seldom cannot order the points of a gesture.
SLOW_STEP_S = 0.95  # Whole milliseconds that are read as seconds give no step shorter than this.
TICKS_TO_TRUST = 4  # A clock is trusted after this many short ticks with no long one between them.
MAX_GAPS = 5  # A clock is blamed once its run has had this many gaps, and no other step.
MAX_MOVING_GAPS = 12  # If there are other steps too, it takes this many gaps across which the point moved.
MAX_SLOW_STEPS = 100  # A few slow steps may be a path that was typed by hand. This many are a sensor's.
MAX_COARSE_TICKS = 4  # A clock is blamed after this many long ticks that each had several positions.
MAX_REPEATS = 300  # A clock is stuck after this many positions at one time. A sensor's batch has fewer.
MAX_REPEATS_AT_END = 8  # This many are enough if the run ends without a single short tick.

_OWN_TIMES = "give each point its own time, or time a file's rows with --fps"
ALL_GAPS = f"every step is a gap; {GAP_ADVICE}"
MOSTLY_GAPS = f"nearly every step is a gap; {GAP_ADVICE}"
TOO_SLOW = (
    "its points are a second or more apart; if its times are milliseconds set --time-unit ms, "
    "and if the sensor is that slow set --time-unit s"
)
TOO_COARSE = f"its times are too coarse to order its points; if they are not seconds set --time-unit, or {_OWN_TIMES}"
STUCK = f"its times barely advance while it moves; check --time-unit, or {_OWN_TIMES}"
CLOCK_DIAGNOSES = {f"{CANNOT_FIRE}: {fault}" for fault in (ALL_GAPS, MOSTLY_GAPS, TOO_SLOW, TOO_COARSE, STUCK)}


@dataclass(slots=True)
class ClockCheck:
    """Counts a run's steps in time, to tell whether its clock can be right. A *tick* is a step that takes time.

    A sensor at rest may report seldom or repeat itself, so most counts are only of steps in which the point moved.
    Snapshots hold this, so a new field needs a migration.
    """

    steps: int = 0
    gaps: int = 0
    short_ticks: int = 0
    short_ticks_in_a_row: int = 0
    moving_gaps: int = 0
    slow_steps: int = 0
    coarse_ticks: int = 0
    repeats: int = 0
    repeats_in_a_row: int = 0

    @property
    def is_trusted(self) -> bool:
        """Once a clock is trusted, it is blamed in that run only if it sticks."""
        return self.short_ticks_in_a_row >= TICKS_TO_TRUST

    def count(self, last_t: float | None, last_position: tuple[float, ...], samples: Samples) -> None:
        """Counts a record's steps. The first one starts from the point before the record."""
        times, positions, transitions = samples
        for i, (t, position, transition) in enumerate(zip(times, positions, transitions, strict=True)):
            if last_t is None or transition == RESTART:
                self._restart()
            else:
                was_trusted = self.is_trusted
                self._count_step(t - last_t, bool(position and last_position) and position != last_position, transition)
                if self.is_trusted and not was_trusted and is_ticking(t, times[i + 1 :], transitions[i + 1 :]):
                    return
            last_t, last_position = t, position

    def fault(self, ended: bool, may_be_slow: bool) -> str:
        """What is wrong with the clock and what mends it, or "" if nothing is known to be."""
        if self.repeats_in_a_row >= MAX_REPEATS:
            return STUCK
        if self.is_trusted:
            return ""
        if self.gaps == self.steps >= MAX_GAPS:
            return ALL_GAPS
        if self.coarse_ticks >= MAX_COARSE_TICKS and self.coarse_ticks > self.short_ticks:
            return TOO_COARSE
        if self.moving_gaps >= (MAX_GAPS if ended else MAX_MOVING_GAPS) and self.moving_gaps > self.short_ticks:
            return MOSTLY_GAPS
        if self.slow_steps >= MAX_SLOW_STEPS and self.slow_steps > self.short_ticks and not may_be_slow:
            return TOO_SLOW
        if ended and self.repeats >= max(MAX_REPEATS_AT_END, self.slow_steps) and not self.short_ticks:
            return STUCK if self.repeats == self.repeats_in_a_row else TOO_COARSE
        return ""

    def _restart(self) -> None:
        for counter in fields(self):
            setattr(self, counter.name, 0)

    def _count_step(self, step_s: float, moved: bool, transition: int) -> None:
        self.steps += 1
        self.gaps += transition == GAP
        if step_s < MIN_TICK_S:
            self.repeats += moved
            self.repeats_in_a_row += moved
            return
        if step_s < LONG_TICK_S and transition != GAP:
            self.short_ticks += 1
            self.short_ticks_in_a_row += 1
        elif not self.is_trusted:
            self.short_ticks_in_a_row = 0
            self.moving_gaps += moved and transition == GAP
            self.slow_steps += moved and step_s >= SLOW_STEP_S
            self.coarse_ticks += self.repeats_in_a_row > 1
        self.repeats_in_a_row = 0


def is_ticking(last_t: float | None, times: list[float], transitions: list[int]) -> bool:
    """Whether a record goes on with its run and ends with a tick. If so, a trusted clock needs no counting."""
    if last_t is None or not times or RESTART in transitions:
        return False
    return times[-1] - (times[-2] if len(times) > 1 else last_t) >= MIN_TICK_S


def declares_pace(points: Points, settings: StreamSettings) -> bool:
    """Whether the user has given the unit of time or the longest gap, so that slow steps are no mistake."""
    return bool(points.time_unit or settings.time_unit or settings.max_gap or not points.t)


def read_counting(
    clock: ClockCheck, state: PreprocessState, points: Points, settings: StreamSettings, received: float | None = None
) -> Samples:
    """Preprocesses a record, and counts its steps."""
    last_t, last_position = state.t, state.position
    samples = preprocess(state, points, settings, received)
    if clock.short_ticks_in_a_row >= TICKS_TO_TRUST and is_ticking(last_t, samples[0], samples[2]):
        clock.repeats_in_a_row = 0
    else:
        clock.count(last_t, last_position, samples)
    return samples


def clock_fault_in(messages: Iterable[Points], settings: StreamSettings) -> str:
    """The first fault of a whole recording's clock, or "" if it has none."""
    clock, state = ClockCheck(), PreprocessState()
    for points in messages:
        read_counting(clock, state, points, settings)
        if fault := clock.fault(points.end, declares_pace(points, settings)):
            return fault
    return STUCK if clock.repeats and clock.repeats == clock.steps else ""


def diagnose_path(clock_fault: str, axes: int, taught_axes: Collection[int]) -> str:
    """Why a path cannot fire, or "" if it can. `axes` is 0 if none of its points has had a position."""
    if clock_fault:
        return f"{CANNOT_FIRE}: {clock_fault}"
    if not taught_axes:
        return f"{CANNOT_FIRE}: no gesture has been taught; use `kinestream teach`"
    if axes and axes not in taught_axes:
        return f"{CANNOT_FIRE}: it is {axes}-D and every example is {5 - axes}-D"
    return ""


def is_slow_example(example: Example) -> bool:
    """Whether it came from a sensor so slow that slow streams are to be expected."""
    return bool(example.t and example.t[-1] - example.t[0] >= LONG_TICK_S * (len(example.t) - 1))


def count_unusable_steps(count: int, step_s: float) -> int:
    """Updates the count of a camera's successive steps in time that are backward, zero or too long."""
    return 0 if 0 < step_s <= MAX_FRAME_GAP_S else count + 1


def diagnose_camera(unusable_steps: int, has_actions: bool) -> str:
    """Why a camera cannot fire an action, or "" if it can."""
    if not has_actions:
        return f"{CANNOT_FIRE} an action: no action has been taught; use `kinestream teach` with a clip"
    if unusable_steps >= MAX_UNUSABLE_STEPS:
        return f"{CANNOT_FIRE} an action: {FRAME_RATE_ADVICE}, or set --time-unit"
    return ""
