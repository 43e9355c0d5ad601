"""Video through the commands, as a user does it."""

import json
import signal

from confluent_kafka import Producer
from PIL import Image

from kinestream import Clip
from kinestream.library.exports import write_export
from tests.support import commands
from tests.support.cameras import Http, camera
from tests.support.commands import PATIENCE_S, complaint, results, run
from tests.support.footage import ACTIONS, action_engine, action_examples, film, lend_model, write_video


def teach(folder):
    for label in ACTIONS:
        clips = [clip for name, clip in action_examples() if name == label]
        files = [write_video(folder / f"{label}-{number}.mp4", clip) for number, clip in enumerate(clips)]
        assert results("teach", "--label", label, *files)[0]["added"] == 3


def test_teach_recognize_plot_and_list(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KINESTREAM_METHOD", "recurrence")  # the test on Kafka has the default
    show = film(ACTIONS)
    write_video("phone.MOV", show, rotation=-90)
    assert "no action has been taught" in complaint("recognize", "--kind", "action", "phone.MOV")
    assert "--label" in complaint("teach", "phone.MOV")
    assert "s3cret" not in complaint("teach", "--label", "kick", "rtsp://me:s3cret@127.0.0.1/live")
    teach(tmp_path)
    assert {(row["kind"], row["name"][-4:]) for row in results("library", "list")} == {("action", ".mp4")}

    (tmp_path / "stills").mkdir()
    for number, frame in enumerate(show.frames[::2]):
        Image.fromarray(frame).save(f"stills/{number}.jpg")
    events = results("recognize", "--kind", "action", "phone.MOV", "stills", "--fps", 12.5, "--plot")
    assert [(e["stream"], e["label"]) for e in events] == [(s, label) for s in ("phone", "stills") for label in ACTIONS]
    assert len(Image.open("phone.recurrence.png").getcolors(100_000)) > 200

    write_video("rolled.mp4", Clip(show.t, [frame.swapaxes(0, 1) for frame in show.frames]))
    events = results("recognize", "--kind", "action", "rolled.mp4", "--plot", "rolled.png")
    assert [event["label"] for event in events] == ACTIONS
    assert (tmp_path / "rolled.png").exists()


def test_one_bad_clip_teaches_none(tmp_path):
    good = write_video(tmp_path / "good.mp4", film(["kick"]))
    (tmp_path / "cut.mp4").write_bytes(good.read_bytes()[:3000])
    assert "cut.mp4" in complaint("teach", "--label", "kick", good, tmp_path / "cut.mp4")
    assert run("library", "list").stdout == ""


def test_published_frames_give_the_events_of_recognize(broker, tmp_path, data):
    place = "--broker", broker, "--prefix", "video"
    lend_model(data)
    write_export(action_engine().library, tmp_path / "clips.json")
    results("library", "import", tmp_path / "clips.json", *place)
    show, producer = film(ACTIONS), Producer({"bootstrap.servers": broker})
    (sent,) = results("publish", write_video(tmp_path / "hall.mp4", show), "--fast", *place)
    assert sent["frames"] == len(show)
    for frame in show.messages():
        producer.produce("video.frames", frame.image, "other", headers={"t": str(frame.t)})
    producer.flush()

    with commands.started("run", "matcher", *place):
        live = results("tail", "--from-start", "--count", 6, *place)
    assert [event["label"] for event in live if event["stream"] == "other"] == ACTIONS
    hall = [event for event in live if event.pop("received") and event["stream"] == "hall"]
    assert hall == results("recognize", "--kind", "action", tmp_path / "hall.mp4", *place)


def test_a_camera_is_published_through_an_outage_until_ctrl_c(broker, tmp_path):
    place, frames = ("--broker", broker, "--prefix", "camera"), film(["kick"]).frames
    with (
        camera(Http, [(frames[:20], "drop"), (frames[20:], "stall")]) as url,
        commands.started("publish", url, *place, log=tmp_path / "log") as publish,
        commands.started("tail", "frames", "--from-start", "--count", 50, *place) as tail,
    ):
        seen = [json.loads(line) for line in tail.stdout]
        publish.send_signal(signal.SIGINT)
        assert publish.wait(PATIENCE_S) == 0
    log = (tmp_path / "log").read_text()
    assert len({frame["t"] for frame in seen}) == 50
    assert f"{seen[0]['stream']} is offline" in log
    assert "s3cret" not in log + seen[0]["stream"]
