import asyncio
import threading

from kinestream import StreamSettings
from kinestream.runtime.learner import Learner
from kinestream.runtime.tasks import running
from kinestream.stage import Options
from kinestream.stages.classifier.stage import Classifier
from kinestream_schemas import Fact
from tests.support.commands import PATIENCE_S, until


async def test_records_wait_for_the_first_model_and_the_old_one_serves_until_the_next_is_fitted(engine, monkeypatch):
    learner, fitting, finish = Learner("encoder", "test", Options()), threading.Event(), threading.Event()
    fit, newer = (
        learner.stage_type.with_library,
        engine.library.after(engine.library.setting("*", StreamSettings(mirror=True))),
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
    with_fact = stage.with_library(library.after(library.adding([Fact(object="cup", action="star")])), Options())
    assert (with_fact.networks is stage.networks, with_fact.library.version != library.version) == (True, True)
    assert "star" not in with_fact.with_library(library.after(library.forgetting("star")), Options()).networks[2].labels
