from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from kinestream import KinestreamError, read_image, read_video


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
