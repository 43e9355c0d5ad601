"""Diagnoses why a stream of valid records can never fire an event, as when its times are in the wrong unit.

The services report the reason in a dead letter, and the gateway shows it beside the stream.
"""

from collections.abc import Collection, Iterable

from kinestream.paths.preprocess import GAP, GAP_ADVICE, RESTART, STEP
from kinestream.vision.video import FRAME_RATE_ADVICE, MAX_FRAME_GAP_S

CANNOT_FIRE = "this stream cannot fire"  # Every diagnosis begins with this, which tells it from a refusal.
MAX_GAPS = 5  # A path's clock is blamed once its run has had this many gaps, and no ordinary step.
MAX_UNUSABLE_STEPS = 10  # A camera's clock is blamed after this many backward, zero or overlong steps in a row.


def count_gaps(gaps: int | None, transitions: Iterable[int]) -> int | None:
    """Updates the count of a run's gaps. It is None once the run has had an ordinary step."""
    for transition in transitions:
        if transition == RESTART:
            gaps = 0
        elif transition == STEP:
            gaps = None
        elif transition == GAP and gaps is not None:
            gaps += 1
    return gaps


def diagnose_path(gaps: int | None, axes: int, taught_axes: Collection[int]) -> str:
    """Why a path cannot fire, or "" if it can. `axes` is 0 if none of its points has had a position."""
    if gaps is not None and gaps >= MAX_GAPS:
        return f"{CANNOT_FIRE}: every step is a gap; {GAP_ADVICE}"
    if not taught_axes:
        return f"{CANNOT_FIRE}: no gesture has been taught; use `kinestream teach`"
    if axes and axes not in taught_axes:
        return f"{CANNOT_FIRE}: it is {axes}-D and every example is {5 - axes}-D"
    return ""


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
