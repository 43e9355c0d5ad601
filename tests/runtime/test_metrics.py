from types import SimpleNamespace
from unittest.mock import AsyncMock

from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from kinestream.library.library import Library
from kinestream.monitoring.metrics import ServiceMetrics, status_metrics
from kinestream.monitoring.status import Status
from kinestream.monitoring.status_pages import MergedMetrics, status_page
from kinestream.runtime.dead_letters import DeadLetterWriter
from kinestream_schemas import Fact


async def test_a_supervisor_gives_each_service_s_status_once_even_if_it_does_not_answer():
    statuses = {"well": Status(ready=True), "gone": Status(healthy=False)}
    pages = {"well": status_metrics(statuses["well"]), "gone": []}
    supervisor = SimpleNamespace(statuses=AsyncMock(return_value=statuses), metrics=AsyncMock(return_value=pages))
    families = text_string_to_metric_families((await status_page("metrics", supervisor)).body.decode())
    assert [(s.name, s.labels["service"], s.value) for family in families for s in family.samples] == [
        ("kinestream_healthy", "well", 1),
        ("kinestream_healthy", "gone", 0),
        ("kinestream_ready", "well", 1),
        ("kinestream_ready", "gone", 0),
    ]


def test_a_page_that_was_read_back_merges_with_our_own_and_has_only_the_newest_library(engine):
    metrics = ServiceMetrics()
    metrics.set_library(Library())
    metrics.set_library(engine.library)
    read_back = text_string_to_metric_families(generate_latest(metrics.registry).decode())
    page = generate_latest(MergedMetrics({"ours": metrics.registry.collect(), "theirs": read_back})).decode()
    assert page.count("# HELP kinestream_library_info") == 1
    assert (page.count(engine.library.version), Library().version in page) == (2, False)


def test_every_kind_of_dead_letter_is_counted_once():
    dead_letters = DeadLetterWriter("labeler", "test.trajectories", metrics := ServiceMetrics())
    record = SimpleNamespace(offset=0, value=b"{")
    dead_letters.refused(0, record, "s", "not JSON")
    dead_letters.diagnosed(0, record, "s", "nothing is taught")
    dead_letters.expired(0, range(10))
    assert metrics.registry.get_sample_value("kinestream_dead_letters_total") == 3


def test_a_service_counts_the_entries_that_it_does_not_hold_too(engine):
    whole, metrics = (
        engine.library.with_change(engine.library.plan_add([Fact(object="cup", action="star")])),
        ServiceMetrics(),
    )
    metrics.set_library(Library({}, whole.digests))
    counts = {
        kind: metrics.registry.get_sample_value("kinestream_library_entries", {"kind": kind})
        for kind in ("gesture", "action", "fact")
    }
    assert counts == {"gesture": 15, "action": 0, "fact": 1}
