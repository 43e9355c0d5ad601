"""Examples, attempts and facts over HTTP."""

import asyncio
from base64 import b64decode
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from kinestream import Clip, Engine, KinestreamError, StreamSettings, Trajectory
from kinestream.paths.samples import SHAPES
from kinestream.transport.lookback import TooFarBack
from kinestream.transport.recent import recent_runs
from kinestream.vision.pictures import decode_picture
from tests.support.commands import complaint, results, take
from tests.support.drawings import lessons, performance, rng, stroke
from tests.support.footage import film
from tests.support.props import waved

ODD = {"hook": [(1, 1), (1, 0), (0, 0), (0, 0.5)], "zed": [(0, 1), (1, 1), (0.2, 0), (0.8, 0)]}


async def test_an_example_from_columns_is_the_engine_s_and_can_be_seen_and_deleted(system):
    path, label = stroke(ODD["hook"], rng()), "<img onerror=x>/?#"
    body = {"label": label, "t": path.t.tolist(), "x": path.x.tolist(), "y": path.y.tolist()}
    taught = await system.call("POST", "examples", 201, json=body)
    example = taught["example"]
    assert (example["id"], taught["library"]) == (Engine().teach(label, path), (await system.bus.library()).version)
    assert (await system.call("POST", "examples", 201, json=body))["added"] == 0
    assert await system.call("GET", "examples", params={"label": label}) == [example]
    picture = await system.http.get(f"/v1/examples/{example['id']}/thumbnail")
    assert ElementTree.fromstring(picture.text)[0].get("d").count("L") == len(path) - 1
    assert (await system.call("DELETE", "examples", params={"label": label}))["removed"] == 1
    await system.call("DELETE", f"examples/{example['id']}", 404)


async def test_the_last_seconds_of_a_path_are_taught_as_the_same_points_from_a_file_would_be(system, data):
    await system.client.set_stream("tag", StreamSettings(y_down=True, time_unit="ms"))
    path = performance(["star", "hook"], SHAPES | ODD, rest_s=0.5)
    path = path.replace(t=1.7e12 + 1000 * path.t, y=-path.y, stream="tag")
    await system.client.publish("tag", path[:90], end=True)  # an earlier run
    for number, points in enumerate(path.messages(1, end=False)):
        await system.send(b"tag", points.model_dump_json().encode(), *[b"{"] * (number == 200))
    await system.send(b"noisy", *[b'{"x": 0, "y": 0}'] * 300)

    last = path[path.t / 1000 >= path.t[-1] / 1000 - 2]
    expected = (await system.bus.library()).make_example("hook", last)[0]
    taught = await system.call("POST", "examples", 201, json={"label": "hook", "stream": "tag", "last": 2})
    assert taught["example"]["id"] == expected
    assert await system.client.teach("hook", await system.client.recent("tag", 2)) == expected
    assert len(await system.client.recent("tag", 60)) == len(path)

    broker = system.bus.where.partition(" at ")[2]
    place = ("--broker", broker, "--prefix", "suite") if broker else ("--url", system.url)
    await system.client.forget("hook")
    (said,) = await asyncio.to_thread(results, "teach", "--label", "hook", "--stream", "tag", "--last", 2, *place)
    assert (said["added"], said["example"]["id"]) == (1, expected)
    assert "nothing usable" in await asyncio.to_thread(
        complaint, "teach", "--label=a", "--stream=b", "--last=2", *place
    )
    await system.call("DELETE", f"examples/{expected}")


def as_received(clip):
    return Clip(clip.t, [decode_picture(frame.image, "RGB") for frame in clip.messages()])


async def test_a_camera_s_last_seconds_and_attempts_are_taught_as_clips_or_as_the_held_object_s_path(
    blank, monkeypatch
):
    monkeypatch.setattr("kinestream.stages.matcher.stage.model_of", lambda *_: None)  # what is stored matters here
    clip = film(["kick", "sit"], rest_s=1.0)
    await blank.client.publish("hall", clip)
    sit, kick = await blank.call("GET", "streams/hall/attempts")
    assert [(a["start"], a["end"]) for a in (kick, sit)] == [pytest.approx(s, abs=0.4) for s in ((1, 2.3), (4.3, 5.9))]
    assert (kick["accepted"], kick["why"]) == (False, "No action is taught yet.")
    assert Image.open(BytesIO(b64decode(kick["thumbnail"].partition(",")[2]))).width == 128
    plot = np.asarray(Image.open(BytesIO((await blank.http.get("/v1/streams/hall/recurrence?last=2")).content)))
    assert (plot.max(), np.flipud(plot).diagonal().max()) == (255, 0)

    await blank.client.publish("desk", waved(SHAPES["star"]))
    asked = [
        {"label": "kick", "stream": "hall", "attempt": kick["id"]},
        {"label": "sit", "stream": "hall", "last": 2.5},
        {"label": "star", "stream": "desk", "last": 5, "kind": "gesture"},
    ]
    examples = [(await blank.call("POST", "examples", 201, json=body))["example"] for body in asked]
    assert [example["kind"] for example in examples] == ["action", "action", "gesture"]
    assert [example["seconds"] for example in examples[:2]] == pytest.approx(
        [kick["end"] - kick["start"], 2.5], abs=0.1
    )
    assert (await blank.http.get(f"/v1/examples/{examples[0]['id']}/thumbnail")).content.startswith(b"\xff\xd8")
    library = await blank.bus.library()
    assert (
        examples[1]["id"] == library.make_example("sit", as_received(clip[clip.t.searchsorted(clip.t[-1] - 2.5) :]))[0]
    )


async def test_attempts_say_why_and_a_false_event_is_corrected_and_corrected_again(system):
    path, events = performance(["star", "hook", "zed"], SHAPES | ODD), system.client.subscribe("judge")
    await system.client.publish("judge", path := path.replace(x=path.x + rng().normal(0, 0.002, len(path))))
    fired = await take(events, 2)
    zed, hook, star = await system.call("GET", "streams/judge/attempts")
    assert [a["event"]["id"] for a in (star, zed)] == [event.id for event in fired]
    assert (star["why"].startswith("It fired as star"), zed["event"]["label"]) == (True, "zigzag")
    assert (hook["accepted"], hook["score"] < 0.7, hook["end"] - hook["start"]) == (
        False,
        True,
        pytest.approx(1.2, 0.2),
    )

    for label, removed in (("star", 0), ("none", 1)):
        body = {"label": label, "stream": "judge", "attempt": zed["id"]}
        taught = await system.call("POST", "examples", 201, json=body)
        assert taught["removed"] == removed
        assert [a.get("taught") for a in await system.call("GET", "streams/judge/attempts")] == [label, None, None]
    await system.caught_up()
    await system.client.publish("judge", path, end=True)
    await system.client.publish("judge", performance(["circle"]), end=True)
    assert [event.label for event in await take(events, 2)] == ["star", "circle"]
    await system.call("DELETE", f"examples/{taught['example']['id']}")


async def test_a_gesture_that_is_taught_as_none_and_fires_all_the_same_says_so(embedded):
    await embedded.client.publish("slip", dict(lessons(SHAPES))["star"], end=True)
    (attempt,) = await embedded.call("GET", "streams/slip/attempts")
    await embedded.call("POST", "examples", 201, json={"label": "none", "stream": "slip", "attempt": attempt["id"]})
    assert "so like star that it still fires" in (await embedded.call("GET", "streams/slip/attempts"))[0]["why"]


async def test_jitter_a_dot_and_a_movement_under_way_are_no_attempts(blank):
    t, star = np.arange(600) / 60, stroke(SHAPES["star"], rng())
    await blank.client.publish("jitter", Trajectory(t=t, x=rng().normal(size=600), y=rng(1).normal(size=600)))
    await blank.client.publish("dot", Trajectory(t=t[:30], x=[1] * 30, y=[None] + [1] * 29), end=True)
    await blank.client.publish("busy", star)
    assert [await blank.call("GET", f"streams/{s}/attempts") for s in ("jitter", "dot", "busy", "unknown")] == [[]] * 4
    await blank.client.publish("busy", end=True)
    (attempt,) = await blank.call("GET", "streams/busy/attempts")
    assert (attempt["start"], attempt["end"], attempt["why"]) == (0, star.t[-1], "No gesture is taught yet.")


async def test_a_wrong_lesson_is_refused_with_its_cause(blank):
    await blank.client.publish("still", Trajectory(x=[1] * 9, y=[1] * 9))
    for body, status, reason in [
        ({}, 422, '"stream" and "last"'),
        ({"last": 2}, 422, '"stream" and "last"'),
        ({"x": [0, 1], "y": [0]}, 422, "y has 1"),
        ({"x": [0, 1], "y": [0, 1], "label": " "}, 422, "label"),
        ({"x": [0, 1], "y": [0, 1], "kind": "action"}, 422, "as a gesture"),
        ({"stream": "still", "last": 2}, 422, "no movement"),
        ({"stream": "still", "last": -1}, 422, "more than 0"),
        ({"stream": "nobody", "last": 2}, 404, "nothing usable"),
        ({"stream": "still", "attempt": "the last"}, 422, "an id from"),
        ({"stream": "still", "attempt": "t0_5_0.0_9.0"}, 404, "no such attempt"),
        ({"stream": "still", "attempt": "f7_5_0.0_9.0"}, 404, "no such attempt"),
    ]:
        assert reason in (await blank.call("POST", "examples", status, json={"label": "a"} | body))["detail"]
    assert await blank.call("GET", "examples") == []


async def test_looking_back_gives_up_behind_a_flood(blank):
    await blank.client.publish("old", x=0, y=0)
    await blank.send(b"flood", *[b'{"x": 0, "y": 0}'] * 500)
    with pytest.raises(TooFarBack):
        await anext(recent_runs(blank.bus, await blank.bus.library(), "old", effort_bytes=100_000))
    with pytest.raises(KinestreamError, match="nothing usable"):
        await blank.client.recent("never", 1)


async def test_facts_are_added_listed_recalled_and_deleted(system):
    cup, ball = {"object": "cup", "color": "white", "action": "drink"}, {"object": "ball", "shape": "circle"}
    assert "needs a color" in (await system.call("POST", "facts", 422, json=[cup, {"object": "air"}]))["detail"]
    assert [(await system.call("POST", "facts", 201, json=body))["added"] for body in (cup, [cup, ball])] == [1, 1]
    assert await system.call("GET", "recall?action=Drink") == [cup | {"score": 1}]
    assert await system.call("GET", "recall?action=fly") == []
    assert "give a cue" in (await system.call("GET", "recall", 422))["detail"]
    facts = await system.call("GET", "facts")
    for fact in facts:
        await system.call("DELETE", f"{fact.pop('kind')}s/{fact.pop('id')}")
    assert (facts, await system.call("GET", "recall?action=drink")) == ([ball, cup], [])


async def test_the_library_is_exported_and_imported_whole_or_not_at_all(embedded):
    export, version = await embedded.call("GET", "library"), (await embedded.bus.library()).version
    await embedded.client.forget("star")
    await embedded.call("POST", "library", 422, json=export | {"entries": [*export["entries"], {"kind": "fact"}]})
    assert "format 2" in (await embedded.call("POST", "library", 422, json=export | {"format": 2}))["detail"]
    assert await embedded.call("POST", "library", json=export) == {"added": 3, "removed": 0, "library": version}
