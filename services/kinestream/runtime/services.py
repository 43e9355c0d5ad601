"""Every service. A stage is imported only by the process that runs it."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kinestream.stage import Stage

SERVICES = {
    "labeler": "kinestream.labeler.stage:Labeler",
    "encoder": "kinestream.encoder.stage:Encoder",
    "classifier": "kinestream.classifier.stage:Classifier",
    "detector": "kinestream.detector.stage:Detector",
    "tracker": "kinestream.tracker.stage:Tracker",
    "associator": "kinestream.associator.stage:Associator",
    "matcher": "kinestream.matcher.stage:Matcher",
}


def stage_type(service: str) -> "type[Stage[Any, Any]]":
    """On a machine's first run this compiles the stage's kernels, which takes some seconds."""
    found: type[Stage[Any, Any]] = resolve_name(SERVICES[service])
    return found
