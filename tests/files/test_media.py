from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from kinestream import Clip, KinestreamError, read_image, read_video
from kinestream.files.media import has_pictures, is_video
from kinestream.vision.pictures import decode_picture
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


def corner_marked(width=64, height=32):
    """A picture that looks different after every turn and every mirroring."""
    pixels = np.zeros((height, width, 3), dtype=np.uint8)
    pixels[: height // 2, : width // 2] = 255
    return pixels


def encode(file, codec="mpeg4", count=10, start=0, pixel_aspect=None, title=None, pixel_format="yuv420p", **opening):
    """Writes a video at 10 frames a second."""
    with av.open(file, "w", **opening) as container:
        if title:
            container.metadata["title"] = title
        video = container.add_stream(codec, rate=10, width=64, height=32, pix_fmt=pixel_format)
        if pixel_aspect:
            video.codec_context.sample_aspect_ratio = pixel_aspect
        for number in range(count):
            frame = av.VideoFrame.from_ndarray(np.roll(corner_marked(), number, axis=1))
            frame.pts, frame.time_base = start + number, Fraction(1, 10)
            container.mux(video.encode(frame))
        container.mux(video.encode())
    return file


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation_is_shown_as_a_viewer_shows_it(tmp_path, orientation, ending):
    stored = Image.fromarray(corner_marked())
    stored.getexif()[274] = orientation
    stored.save(file := tmp_path / f"a.{ending}", exif=stored.getexif())
    assert np.array_equal(read_image(file) > 127, np.asarray(ImageOps.exif_transpose(stored)) > 127)


@pytest.mark.parametrize(("pixel_aspect", "shape"), [(Fraction(1, 2), (64, 64, 3)), (Fraction(2), (32, 128, 3))])
def test_pixels_are_made_square(tmp_path, pixel_aspect, shape):
    assert read_video(encode(tmp_path / "a.mp4", pixel_aspect=pixel_aspect)).frames[0].shape == shape


@pytest.mark.parametrize(("name", "codec"), [("a.mjpeg", "mjpeg"), ("a.h264", "libx264")])
def test_raw_video_is_timed_by_fps_and_asks_for_it(tmp_path, name, codec):
    file = encode(tmp_path / name, codec, count=3, pixel_format="yuvj420p")
    np.testing.assert_allclose(read_video(file, fps=5).t, [0, 0.2, 0.4])
    with pytest.raises(KinestreamError, match="--fps"):
        read_video(file)


def test_an_fps_that_contradicts_the_timestamps_is_reported(tmp_path, caplog):
    assert read_video(encode(tmp_path / "a.mp4"), fps=5).t[1] == pytest.approx(0.1)
    assert "--fps is not used" in caplog.text


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mp4"])
def test_times_count_from_the_start_of_the_video(tmp_path, name, caplog):
    clip = read_video(encode(tmp_path / name, "libx264", start=600))
    np.testing.assert_allclose(clip.t, np.arange(10) / 10, atol=1e-6)
    assert not caplog.text


@pytest.mark.parametrize("name", ["a.avi", "a.mov", "a.mkv"])
def test_a_video_that_is_cut_short_gives_its_first_frames_and_a_warning(tmp_path, name, caplog):
    options = {"movflags": "faststart"} if name == "a.mov" else {}
    file = encode(str(tmp_path / name), "mjpeg", 100, pixel_format="yuvj420p", options=options)
    assert len(read_video(file)) == 100
    assert not caplog.text
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 7 // 10])
    assert 50 < len(read_video(file)) < 80
    assert "cut short" in caplog.text


def test_a_damaged_packet_is_skipped(tmp_path, caplog):
    with av.open(file := encode(tmp_path / "a.mov", "mjpeg", pixel_format="yuvj420p")) as container:
        start, size = [(packet.pos, packet.size) for packet in container.demux()][4]
    whole = file.read_bytes()
    file.write_bytes(whole[:start] + bytes(size) + whole[start + size :])
    np.testing.assert_allclose(read_video(file).t, np.delete(np.arange(10), 4) / 10)
    assert "damaged" in caplog.text


def test_an_mp4_file_that_was_cut_off_before_its_index_says_so(tmp_path):
    whole = (file := encode(tmp_path / "a.mp4")).read_bytes()
    file.write_bytes(whole[: whole.index(b"moov") - 20])
    with pytest.raises(KinestreamError, match="index is missing"):
        read_video(file)


def test_a_tag_need_not_be_utf8(tmp_path):
    file = encode(tmp_path / "a.avi", title="Entree")
    file.write_bytes(file.read_bytes().replace(b"Entree", "Entrée".encode("latin-1")))
    assert len(read_video(file)) == 10


@pytest.mark.parametrize(("gain", "offset"), [(257, 0), (16, 0), (4, 0), (4, 7500)])
def test_deep_levels_fill_the_eight_bits_in_files_and_live(tmp_path, gain, offset):
    ramp = np.tile(np.arange(256, dtype=np.uint16), (8, 1))
    for name in ("a.png", "a.tif"):
        Image.fromarray(ramp * gain + offset).save(tmp_path / name)
        np.testing.assert_allclose(read_image(tmp_path / name)[..., 0], ramp, atol=1)
    np.testing.assert_allclose(decode_picture((tmp_path / "a.png").read_bytes()), ramp, atol=1)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_twelve_bit_color_is_not_dark(tmp_path, name):
    cv2.imwrite(str(tmp_path / name), corner_marked().astype(np.uint16) * 16)
    assert np.array_equal(read_image(tmp_path / name), corner_marked())


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_a_tiff_stack_is_a_video_whose_frames_share_one_window(tmp_path, dtype):
    pages = [Image.fromarray(np.full((8, 8), level, dtype)) for level in (7000, 7100, 7200)]
    pages[0].save(file := tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    assert is_video(file)
    assert [frame.mean() for frame in read_video(file, fps=10).frames] == [0, 128, 255]
    with pytest.raises(KinestreamError, match="--fps"):
        read_video(file)


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.avif"])
def test_an_animated_image_is_a_video(tmp_path, name):
    pages = [Image.new("RGB", (8, 8), color) for color in ("red", "green", "blue")]
    pages[0].save(tmp_path / name, save_all=True, append_images=pages[1:], duration=100)
    np.testing.assert_allclose(read_video(tmp_path / name, fps=10).t, [0, 0.1, 0.2])


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize(("level", "background"), [(0, 255), (255, 0)])
def test_a_cut_out_shows_against_its_background_in_files_and_live(tmp_path, mode, level, background):
    rgba = np.dstack([np.full((32, 64, 3), level, np.uint8), corner_marked()[..., 0]])
    Image.fromarray(rgba).convert(mode).save(file := tmp_path / "a.png")
    for picture in (read_image(file), decode_picture(file.read_bytes(), "RGB")):
        np.testing.assert_allclose(picture, np.where(corner_marked(), level, background), atol=4)


@pytest.mark.parametrize(
    "names",
    [
        ["1772618400.0", "1772618400.08", "1772618400.16", "1772618400.8"],
        ["t0.08", "t0.16", "t0.8", "t1", "t1.04"],
        ["cam1.2", "cam1.9", "cam1.11"],
        ["take1.9", "take1.10", "take2.1"],
    ],
)
def test_frames_may_be_named_by_time_or_by_number(tmp_path, names):
    for level, name in enumerate(names):
        Image.new("L", (8, 8), level).save(tmp_path / f"{name}.png")
    assert [frame.mean() for frame in read_video(tmp_path, fps=10).frames] == list(range(len(names)))


@pytest.mark.parametrize(
    ("name", "saving"),
    [
        ("a.heic", {"format": "HEIF"}),
        ("heic.jpg", {"format": "HEIF"}),
        ("a.avif", {}),
        ("a.jfif", {}),
        ("a.jp2", {}),
        ("a.tif", {"compression": "jpeg"}),
    ],
)
def test_other_kinds_of_image_are_read(tmp_path, name, saving):
    register_heif_opener()
    Image.fromarray(pixels := red_on_the_left(64, 64)).save(tmp_path / name, **saving)
    assert has_pictures(tmp_path / name)
    assert np.abs(read_video(tmp_path / name).frames[0].astype(int) - pixels).mean() < 5


def test_a_format_that_is_not_read_is_named(tmp_path):
    assert has_pictures(tmp_path / "a.NEF")
    with pytest.raises(KinestreamError, match="camera raw"):
        read_video(tmp_path / "a.NEF")
