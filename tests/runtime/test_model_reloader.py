import asyncio
import threading

from kinestream import Engine, StreamSettings
from kinestream.monitoring.status import Heartbeat
from kinestream.runtime.model_reloader import ModelReloader
from kinestream.stage import Options
from kinestream.stages.classifier.stage import Classifier
from kinestream.tasks import running
from kinestream_schemas import Fact
from tests.support.commands import PATIENCE_S, until


async def test_records_wait_for_the_first_model_and_the_old_one_serves_until_the_next_is_fitted(engine, monkeypatch):
    reloader, fitting, finish = ModelReloader("encoder", "test", Options()), threading.Event(), threading.Event()
    fit, newer = (
        reloader.stage_type.with_library,
        engine.library.with_change(engine.library.plan_set_stream("*", StreamSettings(mirror=True))),
    )

    def slow_fit(stage, library, options):
        fitting.set()
        finish.wait()
        return fit(stage, library, options)

    async def refitted():
        return reloader.version == newer.version

    async with running(reloader.run()):
        waiting = asyncio.create_task(reloader.processor())
        await asyncio.sleep(0)
        assert not waiting.done()
        reloader.offer(engine.library)
        assert (await waiting).stage.library is engine.library

        monkeypatch.setattr(reloader.stage_type, "with_library", slow_fit)
        reloader.offer(newer)
        assert await asyncio.to_thread(fitting.wait, PATIENCE_S)
        try:
            assert (await asyncio.wait_for(reloader.processor(), 30)).stage.library is engine.library
        finally:
            finish.set()
        await until(refitted)
        assert (await reloader.processor()).stage.library is newer


def test_a_stage_keeps_its_model_through_a_change_that_it_does_not_use(engine):
    stage, library = Classifier(engine.library, Options()), engine.library
    with_fact = stage.with_library(
        library.with_change(library.plan_add([Fact(object="cup", action="star")])), Options()
    )
    assert (with_fact.networks is stage.networks, with_fact.library.version != library.version) == (True, True)
    assert (
        "star"
        not in with_fact.with_library(library.with_change(library.plan_forget("star")), Options()).networks[2].labels
    )


async def test_a_failed_fit_keeps_the_old_model_says_so_and_is_tried_again(engine, monkeypatch):
    monkeypatch.setattr("kinestream.runtime.model_reloader.RETRY_S", 0.01)
    reloader = ModelReloader("encoder", "test", Options())
    newer = engine.library.with_change(engine.library.plan_forget("star"))

    async def has_a_problem():
        return reloader.status(Heartbeat(), True).problem is not None

    async with running(reloader.run()):
        reloader.offer(engine.library)
        await reloader.processor()
        with monkeypatch.context() as broken:
            broken.setattr(reloader.stage_type, "__init__", lambda *_: 1 / 0)
            reloader.offer(newer)
            await until(has_a_problem)
            status = reloader.status(Heartbeat(), True)
            assert (status.healthy, status.library, "ZeroDivisionError" in status.problem) == (
                True,
                engine.library.version,
                True,
            )
            assert (await reloader.processor()).stage.library is engine.library
        await until(lambda: asyncio.sleep(0, reloader.version == newer.version))
        assert not await has_a_problem()


async def test_the_associator_serves_while_it_refits():
    reloader, engine = ModelReloader("associator", "test", Options()), Engine()
    async with running(reloader.run()):
        engine.add_fact("cup", action="drink")
        reloader.offer(served := engine.library)
        await reloader.processor()
        engine.add_fact("pen", action="write")
        reloader.offer(engine.library)
        assert (await reloader.processor()).stage.library is served
