from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from kinestream import Clip, KinestreamError, read_image, read_video
from tests.support.footage import write_video


def red_on_the_left(width, height):
    pixels = np.zeros((height, width, 3), dtype=np.uint8)
    pixels[:, : width // 2, 0] = 255
    return pixels


def test_an_image_is_rgb_at_its_own_size(tmp_path):
    Image.fromarray(pixels := red_on_the_left(701, 30)).save(tmp_path / "a.png")
    assert np.array_equal(read_image(tmp_path / "a.png"), pixels)


def test_a_photo_taken_sideways_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[274] = 6  # to be shown a quarter turn clockwise
    Image.fromarray(red_on_the_left(64, 32)).save(tmp_path / "a.jpg", exif=exif)
    upright = read_image(tmp_path / "a.jpg")
    assert upright.shape == (64, 32, 3)
    assert upright[:28, :, 0].min() > 200


def test_a_video_is_downsized_and_timed_by_its_stamps(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        video = container.add_stream("mpeg4", rate=100, width=640, height=360)
        for stamp in (0, 4, 20):
            frame = av.VideoFrame.from_ndarray(red_on_the_left(640, 360))
            frame.pts, frame.time_base = stamp, Fraction(1, 100)
            container.mux(video.encode(frame))
        container.mux(video.encode())
    clip = read_video(tmp_path / "a.mp4")
    np.testing.assert_allclose(clip.t, [0, 0.04, 0.2])
    assert [frame.shape for frame in clip.frames] == [(180, 320, 3)] * 3


@pytest.mark.parametrize("read", [read_image, read_video])
def test_a_missing_or_broken_file_is_named(tmp_path, read):
    (tmp_path / "broken.mp4").write_text("not a film")
    for name in ("broken.mp4", "missing.mp4"):
        with pytest.raises(KinestreamError, match=name):
            read(tmp_path / name)


@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_a_phone_video_is_turned_upright_and_4k_is_downsized(tmp_path, rotation):
    clip = Clip([0, 0.04], [red_on_the_left(2160, 3840)] * 2)
    (frame, _) = read_video(write_video(tmp_path / "phone.mov", clip, rotation)).frames
    assert frame.shape == (320, 180, 3)
    assert frame[:, :85, 0].min() > 200 > 50 > frame[:, 95:, 0].max()


def test_a_folder_of_images_is_read_in_the_order_of_their_numbers(tmp_path):
    with pytest.raises(KinestreamError, match="no images"):
        read_video(tmp_path, fps=10)
    for name, level in (("f10.png", 30), ("f9.PNG", 20), ("F1.bmp", 10)):
        Image.fromarray(np.full((480, 640, 3), level, np.uint8)).save(tmp_path / name)
    for stray in ("._f9.PNG", "Thumbs.db", "notes.txt"):
        (tmp_path / stray).write_text("no picture")
    with pytest.raises(KinestreamError, match="--fps"):
        read_video(tmp_path)
    clip = read_video(tmp_path, fps=10)
    assert [(t, round(frame.mean(), -1), frame.shape) for t, frame in clip.timed_frames()] == [
        (t, level, (240, 320, 3)) for t, level in ((0, 10), (0.1, 20), (0.2, 30))
    ]


def test_a_playlist_that_calls_itself_a_video_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "private.mp4", Clip([0, 0.04], [red_on_the_left(64, 48)] * 2))
    (tmp_path / "sent.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    with pytest.raises(KinestreamError, match=r"sent\.mp4"):
        read_video(tmp_path / "sent.mp4")
