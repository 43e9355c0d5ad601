import asyncio
import threading

from kinestream import StreamSettings
from kinestream.runtime.learner import Learner
from kinestream.runtime.tasks import running
from kinestream.stage import Options
from tests.support.commands import PATIENCE_S, until


async def test_records_wait_for_the_first_model_and_the_old_one_serves_until_the_next_is_fitted(engine):
    learner, fitting, finish = Learner("encoder", "test", Options()), threading.Event(), threading.Event()
    fit, newer = learner.stage_type, engine.library.after(engine.library.setting("*", StreamSettings(mirror=True)))

    def slow_fit(library, options):
        fitting.set()
        finish.wait()
        return fit(library, options)

    async def refitted():
        return learner.version == newer.version

    async with running(learner.run()):
        waiting = asyncio.create_task(learner.processor())
        await asyncio.sleep(0)
        assert not waiting.done()
        learner.offer(engine.library)
        assert (await waiting).stage.library is engine.library

        learner.stage_type = slow_fit
        learner.offer(newer)
        assert await asyncio.to_thread(fitting.wait, PATIENCE_S)
        try:
            assert (await asyncio.wait_for(learner.processor(), 30)).stage.library is engine.library
        finally:
            finish.set()
        await until(refitted)
        assert (await learner.processor()).stage.library is newer
