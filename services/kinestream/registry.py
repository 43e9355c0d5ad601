"""Every service, declared once. Both runtimes, `Engine`, the gateway and the commands take the pipeline from here.

This module imports nothing heavy, so that `--help` stays quick and a process loads only the stages that it runs.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from kinestream.errors import InputError

if TYPE_CHECKING:
    from pydantic import BaseModel

    from kinestream.stage import Stage
    from kinestream_schemas.topics import Topic


@dataclass(frozen=True)
class Service:
    """The service `labeler` is the class `Labeler` in `stages/labeler/stage.py`."""

    name: str
    reads: str  # The name of its input topic.
    writes: tuple[str, ...]  # The names of its output topics.
    recognizes: str | None = None  # The `kind` of its recognitions, if it writes any.

    @cached_property
    def input(self) -> "Topic[BaseModel]":
        return all_topics()[self.reads]

    @cached_property
    def outputs(self) -> "list[Topic[BaseModel]]":
        return [all_topics()[name] for name in self.writes]

    @property
    def module(self) -> str:
        return f"kinestream.stages.{self.name}.stage"

    @property
    def stage_type(self) -> "type[Stage[Any, Any]]":
        """On a machine's first run this compiles the stage's kernels, which takes some seconds."""
        found: type[Stage[Any, Any]] = getattr(import_module(self.module), self.name.capitalize())
        return found


SERVICES = {
    service.name: service
    for service in (
        Service("labeler", reads="trajectories", writes=("movements",)),
        Service("encoder", reads="trajectories", writes=("spikes",)),
        Service("classifier", reads="spikes", writes=("recognitions",), recognizes="gesture"),
        Service("detector", reads="frames", writes=("recognitions",), recognizes="object"),
        Service("tracker", reads="frames", writes=("trajectories",)),
        Service("associator", reads="recognitions", writes=("associations",)),
        Service("matcher", reads="frames", writes=("recognitions",), recognizes="action"),
    )
}

# The topics that `tail` and the gateway offer, which are all but the library.
TOPIC_NAMES = tuple(sorted({"dead-letters", *(name for s in SERVICES.values() for name in (s.reads, *s.writes))}))
if TYPE_CHECKING:
    TopicName = str
else:  # Typer and FastAPI list and check the choices of a Literal.
    TopicName = Literal[TOPIC_NAMES]


@cache
def all_topics() -> "dict[str, Topic[BaseModel]]":
    """The topics of the wire contract, and those that a service defines in a `topics.py` in its own folder."""
    from kinestream_schemas.topics import TOPICS, Topic

    topics = dict(TOPICS)
    for service in SERVICES.values():
        if {service.reads, *service.writes} - topics.keys():
            definitions = vars(import_module(f"kinestream.stages.{service.name}.topics")).values()
            topics |= {topic.name: topic for topic in definitions if isinstance(topic, Topic)}
    return topics


def services_named(names: Iterable[str]) -> list[Service]:
    """Those services, in the order in which they are declared."""
    if unknown := (wanted := set(names)) - SERVICES.keys():
        raise InputError(f"there is no service {min(unknown)!r}; choose from {', '.join(SERVICES)}")
    return [service for service in SERVICES.values() if service.name in wanted]


def services_recognizing(topic: str, kinds: Iterable[str]) -> list[Service]:
    """The services that a record of this topic passes through, on its way to recognitions of these kinds.

    >>> [service.name for service in services_recognizing("frames", ["gesture"])]
    ['encoder', 'classifier', 'tracker']
    """
    kinds, needed = set(kinds), set[str]()
    for service in SERVICES.values():
        if service.reads == topic and service.recognizes in kinds:
            needed.add(service.name)
        elif service.reads == topic:
            following = [later.name for output in service.writes for later in services_recognizing(output, kinds)]
            needed.update([service.name, *following] if following else [])
    return services_named(needed)
