import errno
import logging
import time
import traceback
from contextlib import closing, nullcontext
from types import SimpleNamespace

import av
import numpy as np
import pytest

from kinestream import KinestreamError
from kinestream.files import cameras
from kinestream.files.cameras import Camera
from tests.support.cameras import Http, Rtsp, camera

WRONG_LOGIN = "admin:s3cret!"


def gray(level, count=30):
    return [np.full((360, 640, 3), level, np.uint8)] * count


@pytest.mark.parametrize("kind", [Http, Rtsp])
def test_a_camera_that_drops_or_stalls_is_shown_offline_and_read_again(kind, monkeypatch, caplog):
    monkeypatch.setattr(cameras, "TIMEOUT_S", 1.0)
    caplog.set_level(logging.INFO, "kinestream")
    script, shots, began = (
        [(gray(50), "drop"), ([], "drop"), (gray(100), "stall"), (gray(150), "stall")],
        [],
        time.time(),
    )
    with camera(kind, script) as url, closing(Camera(url).timed_frames()) as source:
        while not shots or shots[-1][1].mean() < 140:
            shots.append(next(source))

    times, levels = np.array([t for t, _ in shots]), [round(picture.mean() / 50) for _, picture in shots]
    assert min(levels.count(1), levels.count(2)) >= 28
    assert {picture.shape for _, picture in shots} == {(180, 320, 3)}
    assert (np.diff(times) > 0).all()
    assert began <= times[0] <= time.time()
    if kind is Rtsp:  # its own stamps count, and not the moments at which frames arrive
        np.testing.assert_allclose(np.diff(times[2:25]), 0.04, atol=1e-4)
    assert ["offline" in message for message in caplog.messages] == [True, False, True, False]
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize("kind", [Http, Rtsp])
def test_a_wrong_password_is_an_error_that_does_not_show_it(kind):
    with camera(kind, [], login=WRONG_LOGIN) as url, pytest.raises(KinestreamError, match="401") as caught:
        next(Camera(url).timed_frames())
    assert "s3cret" not in "".join(traceback.format_exception(caught.value)) + repr(Camera(url))


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://me:s3cret@cam/1",
        "rtsp://me:a@s3cret@cam/1",
        "rtsp://me:s3cret/#?@cam/1",
        "http://cam/video?user=me&password=a@s3cret",
        "rtsp://cam/user=me_password=s3cret_channel=1",
    ],
)
def test_a_cameras_name_holds_no_password_and_tells_its_channels_apart(url):
    assert "s3cret" not in Camera(url).name
    assert Camera(url).name != Camera(url + "2").name


def test_a_webcam_that_has_no_frame_ready_stays_open_until_it_times_out(monkeypatch, caplog):
    opened, polls = [], []

    def open_device(*_, **__):
        ready = [True, False, False] * 5

        def decode(video):
            while ready and ready.pop(0):
                yield av.VideoFrame.from_ndarray(gray(50)[0])
            polls.append(time.monotonic())
            raise av.BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")

        streams = SimpleNamespace(video=[SimpleNamespace(codec_context=SimpleNamespace())])
        opened.append(
            SimpleNamespace(decode=decode, streams=streams, duration=None, format=SimpleNamespace(name="avfoundation"))
        )
        return nullcontext(opened[-1])

    monkeypatch.setattr(av, "open", open_device)
    monkeypatch.setattr(cameras, "TIMEOUT_S", 0.3)
    caplog.set_level(logging.INFO, "kinestream")
    with closing(Camera("webcam").timed_frames()) as source:
        assert [len(opened) for _ in zip(range(6), source, strict=False)] == [1, 1, 1, 1, 1, 2]
    assert "offline (it timed out)" in caplog.text
    assert np.diff(polls).min() > 0.001


def test_a_folder_called_webcam_is_no_camera(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cameras.is_camera("webcam")
    (tmp_path / "webcam").mkdir()
    assert not cameras.is_camera("webcam")


def test_other_protocols_and_a_missing_webcam_are_refused(tmp_path):
    with pytest.raises(KinestreamError, match="rtsp, rtsps, http or https"):
        Camera(f"file://{tmp_path}/a.mp4")
    with pytest.raises(KinestreamError, match="cannot read the camera webcam:987"):
        next(Camera("webcam:987").timed_frames())
