"""The matcher as a runtime sees it: records, snapshots and dead letters."""

import io
import json
import struct
import zlib
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from kinestream import Clip, Engine, StreamSettings, Trajectory
from kinestream.runtime.snapshot_format import SnapshotCodec
from kinestream.stage import Options
from kinestream.stages.matcher import frame_features
from kinestream.stages.matcher.codebook import Codebook
from kinestream.stages.matcher.stage import Matcher
from kinestream_schemas import Recognition
from kinestream_schemas.topics import DEAD_LETTERS
from tests.support.drawings import offline
from tests.support.footage import ACTIONS, MODELS, action_engine, film, labels, named
from tests.support.rig import Rig

SHOW = named(film(ACTIONS), "s")
FRAMES = list(SHOW.messages())
CODEC = SnapshotCodec(Matcher)


def rig_for(method="fused", library=None):
    return Rig(Matcher(library or action_engine(method).library, Options(method, models=None if library else MODELS)))


def records_of(rig, frames=FRAMES, key=b"s"):
    return [rig.record(frame.image, key, frame.headers()) for frame in frames]


def events_of(outgoing):
    return offline([Recognition.model_validate_json(out.value) for out in outgoing if out.topic is not DEAD_LETTERS])


@cache
def expected(method="fused"):
    return action_engine(method).recognize(SHOW, kind="action")


def png(pixels, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", **options)
    return file.getvalue()


@settings(max_examples=10)
@given(
    st.sampled_from(["fused", "recurrence", "stip"]), st.lists(st.integers(1, len(FRAMES) - 1), min_size=1, max_size=4)
)
def test_a_takeover_at_any_frame_changes_no_event(method, cuts):
    assert events_of(rig_for(method).with_takeovers(FRAMES, cuts)) == expected(method) != []


def test_a_snapshot_is_small_and_a_takeover_survives_frames_that_expired():
    rig = rig_for()
    records = records_of(rig)
    rig.processor.process(rig.partition, records[:88])  # the walk is over, and not yet published
    snapshot = CODEC.dump(rig.partition.streams["s"])
    assert len(snapshot) < 20_000
    frame = json.loads(snapshot)["stream"]["state"]["extractor"]["frames"][0]
    assert set(frame) == {"t", "offset", "square", "compensation"}
    rig.partition.streams["s"] = CODEC.load(snapshot)
    rig.processor.restore(rig.partition, [])
    assert labels(events_of(rig.processor.process(rig.partition, records[88:]))) == ACTIONS


def test_cameras_in_one_batch_do_not_disturb_each_other():
    rig, other = rig_for(), named(film(ACTIONS[::-1], seed=2), "other")
    pairs = zip(records_of(rig), records_of(rig, other.messages(), b"other"), strict=True)
    events = events_of(rig.processor.process(rig.partition, [record for pair in pairs for record in pair]))
    assert (
        sorted(events, key=lambda event: event.stream) == action_engine().recognize(other, kind="action") + expected()
    )


def test_an_event_follows_its_action_within_a_second_or_when_the_camera_falls_silent():
    rig, arrivals = rig_for(), []
    for frame in FRAMES[:-18]:
        rig.now = 100 + frame.t  # Frames that came all at once would be a batch, which is given longer to fall silent.
        arrivals.append((frame.t, rig.feed(frame.image, headers=frame.headers())))
    assert [t - event.end < 1 for t, outgoing in arrivals for event in events_of(outgoing)] == [True, True]
    assert labels(events_of(rig.processor.punctuate(rig.partition, rig.now + 10))) == ["sit"]


@pytest.mark.parametrize("frames", [26, 45, 70, 135])
def test_a_network_that_hangs_in_mid_action_neither_loses_nor_doubles_it(frames):
    rig = rig_for()
    outgoing = rig.processor.process(rig.partition, records_of(rig, FRAMES[:frames]))
    outgoing += rig.processor.punctuate(rig.partition, rig.now + 10)
    outgoing += rig.processor.process(rig.partition, records_of(rig, FRAMES[frames:]))
    assert labels(events_of(outgoing)) == ACTIONS


def huge_png():
    """A valid header that promises 400 million pixels, and none of them."""
    data = bytearray(png(np.zeros((1, 1), np.uint8)))
    data[16:24] = struct.pack(">II", 20_000, 20_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


@pytest.mark.parametrize(
    ("value", "headers", "reason"),
    [
        (b'{"image": "base64"}', [], "not a JPEG or PNG"),
        (FRAMES[0].image[:900], [], "damaged"),
        (png(SHOW.frames[0])[:-200], [], "damaged"),
        (huge_png(), [], "more than 16,777,216 pixels"),
        (png(np.zeros((5000, 4000), np.uint8)), [], "more than 16,777,216 pixels"),
        (bytes(1_000_001), [], "limit is 1,000,000"),
        (None, [], "no value"),
        (FRAMES[0].image, [("t", b"soon")], "t: Input should be a valid number"),
        (FRAMES[0].image, [("t", struct.pack(">d", 1.5))], "t: Input should be a valid number"),
        (FRAMES[0].image, [("t", b"nan")], "finite"),
        (FRAMES[0].image, [("t", b"1800000000000")], "--time-unit"),
    ],
    ids=range(11),
)
def test_a_bad_frame_is_a_dead_letter_and_its_stream_carries_on(value, headers, reason):
    rig = rig_for()
    records = [*records_of(rig, FRAMES[:50]), rig.record(value, headers=headers), *records_of(rig, FRAMES[50:])]
    letter, *outgoing = rig.processor.process(rig.partition, records)
    assert reason in json.loads(letter.value)["reason"]
    assert events_of(outgoing) == expected()


@settings(max_examples=150)
@given(st.sampled_from([FRAMES[0].image, png(SHOW.frames[0])]), st.integers(0, 700), st.binary(min_size=1, max_size=4))
def test_no_damage_to_a_frame_ends_the_service(image, at, noise):
    outgoing = rig_for().feed(image[:at] + noise + image[at + len(noise) :])
    assert [out.topic for out in outgoing] in ([], [DEAD_LETTERS])


def sideways(frame):
    exif = Image.Exif()
    exif[274] = 6  # to be shown a quarter turn clockwise
    Image.fromarray(np.rot90(frame)).resize((720, 960)).save(file := io.BytesIO(), "JPEG", exif=exif)
    return file.getvalue()


@pytest.mark.parametrize(
    "encode",
    [
        lambda frame: png(np.dstack([frame, np.full(frame.shape[:2], 255, np.uint8)]), compress_level=1),
        lambda frame: png(frame[:, :, 1].astype(np.uint16) * 257, compress_level=1),
        sideways,
    ],
    ids=["with alpha", "16 bits", "large and sideways"],
)
def test_frames_as_other_programs_write_them_timed_by_their_records(encode):
    rig, outgoing = rig_for(), []
    for t, frame in film(["kick", "sit"], fps=12.5).timed_frames():
        rig.now = 100 + t
        outgoing += rig.feed(encode(frame))
    assert labels(events_of(outgoing + rig.processor.punctuate(rig.partition, 200))) == ["kick", "sit"]


def test_events_name_the_new_library_when_its_model_is_kept():
    engine, rig = Engine(action_engine().library), rig_for()
    engine.teach("line", Trajectory(x=[0, 1], y=[0, 0]))
    stage = rig.processor.stage.with_library(engine.library, Options())
    assert stage.model is rig.processor.stage.model
    events = events_of(Rig(stage).with_takeovers(FRAMES, []))
    assert {event.library for event in events} == {engine.library.version}


def test_a_streams_time_unit_applies_to_its_frames():
    engine = Engine(action_engine().library)
    engine.set_stream("s", StreamSettings(time_unit="ms"))
    rig = rig_for(library=engine.library)
    outgoing = [out for f in FRAMES for out in rig.feed(f.image, headers=[("t", b"%d" % (1.8e12 + 1000 * f.t))])]
    assert [round(event.start - 1.8e9) for event in events_of(outgoing)][:2] == [1, 5]


def test_a_frames_work_is_done_once_and_a_still_frame_has_none(monkeypatch):
    def counted(owner, name):
        calls, original = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *arguments: calls.append(arguments) or original(*arguments))
        return calls

    expected()
    flows, codes = counted(frame_features, "motion_cells"), counted(Codebook, "frame_code")
    action_engine().recognize(Clip(SHOW.t, [SHOW.frames[0]] * len(SHOW)), kind="action")
    assert flows == codes == []
    action_engine().recognize(SHOW, kind="action")
    coded = [t[i] for _, t, _, i in codes]
    assert 50 < len(coded) == len(set(coded))
    assert 50 < len(flows) < len(SHOW) / 2


def test_a_camera_that_never_rests_keeps_a_bounded_state():
    rig, busy, sizes = rig_for(), list(film([*ACTIONS, "wave"], rest_s=0, fps=12.5).messages(end=False)), []
    for number in range(8 * len(busy)):
        rig.feed(busy[number % len(busy)].image, headers=[("t", b"%f" % (number / 12.5))])
        state = rig.partition.streams["s"].state
        sizes.append(len(state.extractor.frames) + len(state.spotter.scheduler.pending))
        assert sum(frame.picture.size > 1 for frame in state.extractor.frames) < 8
    assert max(sizes[len(sizes) // 2 :]) <= 1.2 * max(sizes[: len(sizes) // 2]) < 250
