"""Cut clips: teaching them and naming them."""

import numpy as np
import pytest

from kinestream import Clip, Engine, KinestreamError, StreamSettings, Trajectory
from kinestream.library.changelog import LibraryChangelog, change_records
from kinestream.library.exports import read_export, write_export
from kinestream.library.library import Library
from kinestream.stages.matcher import stage
from kinestream.stages.matcher.feature_sequence import SEGMENTATION, FeatureSequence
from kinestream.stages.matcher.frame_features import FrameFeatures
from kinestream.stages.matcher.methods import METHODS
from kinestream.stages.matcher.training import model_of
from kinestream.vision.figures import Studio, wave
from kinestream_schemas.limits import MAX_RECORD_BYTES
from tests.support.drawings import rng
from tests.support.footage import ACTIONS, action_engine, action_examples, changed, film, labels, named


@pytest.mark.parametrize("method", ["fused", "recurrence", "stip"])
def test_every_method_names_actions_from_a_side_it_was_not_taught(method):
    assert [action_engine(method).best(film([label])).label for label in ACTIONS] == ACTIONS


@pytest.mark.parametrize("quarters", [1, 2])
def test_recurrence_names_actions_from_a_rolled_camera(quarters):
    rolled = [changed(film([label]), lambda frame, _: np.rot90(frame, quarters)) for label in ACTIONS]
    assert [action_engine("recurrence").best(clip).label for clip in rolled] == ACTIONS


def test_the_default_decides_by_recurrence_descriptors_and_visual_words_too():
    model = model_of(action_engine().library.clips, METHODS["fused"])
    time_bins, words = len(model.codebook.mean_time_bins), 2 * model.codebook.vocabulary.mixture.means.size
    for part in (slice(0, time_bins), slice(time_bins, time_bins + words)):
        for number, action in enumerate(model.actions):
            fits = (action.vectors[:, part] @ model.head.open_set_weights[part]).mean(axis=0)
            assert fits.argmax() == number
            assert fits[number] > 0.02


def test_matches_are_ranked_scored_and_without_the_background():
    matches = action_engine().classify(film(["sit"]))
    assert [match.accepted for match in matches] == [True, False, False]
    assert 1 >= matches[0].score >= 0.5 > matches[1].score >= matches[2].score >= 0
    assert action_engine().best(film(["wave"])) is None
    assert action_engine().classify(film(["sit"])[:15]) == []  # nothing moves yet
    assert Engine().classify(film(["sit"])) == []


def test_the_order_of_teaching_and_teaching_twice_leave_no_trace():
    engine = Engine()
    for lesson in [*reversed(action_examples()), action_examples()[0]]:
        engine.teach(*lesson)
    model_of.cache_clear()
    assert engine.library.version == action_engine().library.version
    assert engine.classify(film(["kick"])) == action_engine().classify(film(["kick"]))


def test_background_footage_stops_what_it_shows():
    def nudge(progress):
        return {"hip_right": 0.9 * np.sin(np.pi * progress), "lean": -0.2 * np.sin(np.pi * progress)}

    engine, nudges = Engine(action_engine().library), Studio(70, seed=3).film([(nudge, 1.2)], rest_s=0.6)
    assert labels(engine.recognize(nudges, kind="action")) == ["kick"]
    engine.teach("None", Studio(80, seed=4).film([(nudge, 1.0), (nudge, 1.4)]))
    assert engine.recognize(nudges, kind="action") == []
    assert labels(engine.recognize(film(ACTIONS), kind="action")) == ACTIONS


def test_left_is_told_from_right_when_both_are_taught_and_mirror_swaps_them():
    def waving(side, seed):
        def movement(progress):
            return {f"spread_{side}": wave(progress)["spread_right"]}

        return Studio(5 * seed, seed=seed).film([(movement, 2.2 + seed / 10)])

    engine, sides = Engine(), ["left", "right"]
    for side in sides:
        engine.teach(side, waving(side, 0))
        engine.teach(side, waving(side, 1))
    assert [engine.best(waving(side, 2)).label for side in sides] == sides
    engine.set_stream("*", StreamSettings(mirror=True))
    selfie = named(waving("left", 2), "selfie")
    assert [engine.best(selfie).label, *labels(engine.recognize(selfie, kind="action"))] == ["right", "right"]


KICK = film(["kick"], rest_s=0.1)


@pytest.mark.parametrize(
    ("clip", "reason"),
    [
        (Clip([], []), "too short"),
        (KICK[:1], "too short"),
        (Clip(KICK.t, [KICK.frames[0]] * len(KICK)), "nothing moves"),
        (changed(KICK, lambda frame, t: KICK.frames[0] * (1 - t / 3)), "nothing moves"),
        (Clip(KICK.t * 100, KICK.frames), "in seconds"),
        (Clip(KICK.t * 1000, KICK.frames), "longer than 600 s"),
        (Clip(KICK.t % 1, KICK.frames), "goes back"),
        (Clip(KICK.t, [frame / 255 for frame in KICK.frames]), "uint8"),
    ],
)
def test_a_clip_that_cannot_be_an_example_is_refused_with_the_reason(clip, reason):
    with pytest.raises(KinestreamError, match=reason):
        Engine().teach("kick", clip)


def test_wrong_arguments_are_named():
    with pytest.raises(KinestreamError, match="fused, recurrence, stip"):
        Engine(method="best")
    with pytest.raises(KinestreamError, match="one finite time for each"):
        Clip([0, 1], KICK.frames)
    with pytest.raises(KinestreamError, match="Trajectory or Clip"):
        action_engine().classify("kick.mp4")


def test_a_large_clip_is_stored_small_and_comes_back_whole_from_every_store(data, tmp_path):
    grainy = changed(
        film(["walk"], size=(640, 480), rest_s=0.3), lambda frame, _: frame + rng(0).normal(0, 25, frame.shape)
    )
    engine = Engine(data)
    example = engine.teach("walk", grainy)
    engine.teach("line", Trajectory(x=[0, 1], y=[0, 0]))
    library = Engine(data).library
    assert len(library.clips[example].frames) == (len(grainy) + 1) // 2

    write_export(library, tmp_path / "export.json")
    assert read_export(tmp_path / "export.json") == [entry for _, entry in sorted(library.entries.items())]
    parts, commit = change_records(Engine().library.plan_add(library.entries.values()))
    assert len(parts) > 2
    assert max(len(value) for _, value in parts) < MAX_RECORD_BYTES
    for kinds, clips in ((None, library.clips), (frozenset({"gesture"}), {})):
        log = LibraryChangelog(lambda key, kinds=kinds: kinds is None or key.partition("/")[0] in kinds)
        for record in (*parts, commit):
            log.read(*record)
        assert (log.library().clips, log.library().version) == (clips, library.version)

    engine.forget("walk")
    assert list(Engine(data).library.recordings) == list(library.examples)


def test_an_export_with_a_damaged_frame_is_refused(tmp_path):
    clip = next(iter(action_engine().library.clips.values()))
    damaged = clip.model_copy(update={"name": "kick.mp4", "frames": [*clip.frames[1:], clip.frames[0][:700]]})
    write_export(Library({"action/1": damaged}), tmp_path / "export.json")
    with pytest.raises(KinestreamError, match=r"kick\.mp4.*damaged"):
        Library().plan_add(read_export(tmp_path / "export.json"))


def test_ten_minutes_of_blips_are_cut_into_spans_without_running_out_of_stack():
    blips = FeatureSequence(np.arange(8000) * 0.075, [FrameFeatures(50.0 * (i % 7 == 0), []) for i in range(8000)])
    assert 0 < max(map(blips.seconds, blips.segment())) <= SEGMENTATION.max_span_s


def test_a_saved_model_gives_the_same_events_and_is_not_used_when_stale_or_damaged(tmp_path, monkeypatch):
    show, fits, library = film(ACTIONS), [], action_engine().library
    model, expected = model_of(library.clips, METHODS["fused"]), action_engine().recognize(show, kind="action")
    monkeypatch.setattr(stage, "model_of", lambda *_: fits.append(1) or model)

    def fits_after(library):
        events = Engine(library, cache=tmp_path).recognize(show, kind="action")
        return len(fits), events

    assert fits_after(library) == fits_after(library) == (1, expected)
    (tmp_path / "fused.npz").write_bytes((tmp_path / "fused.npz").read_bytes()[:-9000])
    assert fits_after(library) == (2, expected)
    assert fits_after(library.with_change(library.plan_forget(next(iter(library.clips)))))[0] == 3
