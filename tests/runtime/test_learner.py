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
    learner, fitting, finish = ModelReloader("encoder", "test", Options()), threading.Event(), threading.Event()
    fit, newer = (
        learner.stage_type.with_library,
        engine.library.after(engine.library.plan_set_stream("*", StreamSettings(mirror=True))),
    )

    def slow_fit(stage, library, options):
        fitting.set()
        finish.wait()
        return fit(stage, library, options)

    async def refitted():
        return learner.version == newer.version

    async with running(learner.run()):
        waiting = asyncio.create_task(learner.processor())
        await asyncio.sleep(0)
        assert not waiting.done()
        learner.offer(engine.library)
        assert (await waiting).stage.library is engine.library

        monkeypatch.setattr(learner.stage_type, "with_library", slow_fit)
        learner.offer(newer)
        assert await asyncio.to_thread(fitting.wait, PATIENCE_S)
        try:
            assert (await asyncio.wait_for(learner.processor(), 30)).stage.library is engine.library
        finally:
            finish.set()
        await until(refitted)
        assert (await learner.processor()).stage.library is newer


def test_a_stage_keeps_its_model_through_a_change_that_it_does_not_use(engine):
    stage, library = Classifier(engine.library, Options()), engine.library
    with_fact = stage.with_library(library.after(library.plan_add([Fact(object="cup", action="star")])), Options())
    assert (with_fact.networks is stage.networks, with_fact.library.version != library.version) == (True, True)
    assert (
        "star" not in with_fact.with_library(library.after(library.plan_forget("star")), Options()).networks[2].labels
    )


async def test_a_failed_fit_keeps_the_old_model_says_so_and_is_tried_again(engine, monkeypatch):
    monkeypatch.setattr("kinestream.runtime.model_reloader.RETRY_S", 0.01)
    learner = ModelReloader("encoder", "test", Options())
    newer = engine.library.after(engine.library.plan_forget("star"))

    async def has_a_problem():
        return learner.status(Heartbeat(), True).problem is not None

    async with running(learner.run()):
        learner.offer(engine.library)
        await learner.processor()
        with monkeypatch.context() as broken:
            broken.setattr(learner.stage_type, "__init__", lambda *_: 1 / 0)
            learner.offer(newer)
            await until(has_a_problem)
            status = learner.status(Heartbeat(), True)
            assert (status.healthy, status.library, "ZeroDivisionError" in status.problem) == (
                True,
                engine.library.version,
                True,
            )
            assert (await learner.processor()).stage.library is engine.library
        await until(lambda: asyncio.sleep(0, learner.version == newer.version))
        assert not await has_a_problem()


async def test_the_associator_serves_while_it_refits():
    learner, engine = ModelReloader("associator", "test", Options()), Engine()
    async with running(learner.run()):
        engine.add_fact("cup", action="drink")
        learner.offer(served := engine.library)
        await learner.processor()
        engine.add_fact("pen", action="write")
        learner.offer(engine.library)
        assert (await learner.processor()).stage.library is served
