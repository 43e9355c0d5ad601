"""Drives the console as a person would."""

import cv2
import numpy as np
from playwright.sync_api import expect

from kinestream.paths.samples import draw
from tests.support.commands import PATIENCE_S

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]

expect.set_options(timeout=1000 * PATIENCE_S)


def sketch(page, corners, random):
    """One stroke with the mouse. Its times are given to the browser, so a busy machine draws the same."""
    path, box = draw(corners, random, duration_s=1.0, rate_hz=24), page.locator("#view").bounding_box()
    places = np.column_stack([path.x, -path.y])
    places = (places - (places.max(axis=0) + places.min(axis=0)) / 2) / np.ptp(places, axis=0).max()
    places = 0.7 * min(box["width"], box["height"]) * places + [
        box["x"] + box["width"] / 2,
        box["y"] + box["height"] / 2,
    ]
    mouse, began = page.context.new_cdp_session(page), page.evaluate("Date.now() / 1000")
    kinds = ["mousePressed", *["mouseMoved"] * (len(places) - 2), "mouseReleased"]
    for kind, t, (x, y) in zip(kinds, path.t.tolist(), places.tolist(), strict=True):
        event = {"type": kind, "x": x, "y": y, "timestamp": began + t, "button": "left", "clickCount": 1}
        mouse.send("Input.dispatchMouseEvent", event | {"buttons": int(kind != "mouseReleased")})


def teach(page, label, corners, random):
    for count in ("1 attempt", "2 attempts", "3 attempts"):
        sketch(page, corners, random)
        expect(page.locator("#teach-selected")).to_have_text(f"Teach {count}")
    page.get_by_label("Label", exact=True).fill(label)
    page.keyboard.press("Enter")
    expect(page.locator("#guide")).to_contain_text(f"Try “{label}”")
    expect(page.locator("#teach-selected")).to_be_disabled()


def write_camera(clip, file):
    """What Chromium's fake camera plays, in a loop."""
    height, width, _ = clip.frames[0].shape
    frames = (b"FRAME\n" + cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420).tobytes() for frame in clip.frames)
    rate = round((len(clip) - 1) / (clip.t[-1] - clip.t[0]))
    file.write_bytes(b"YUV4MPEG2 W%d H%d F%d:1 Ip A1:1 C420jpeg\n" % (width, height, rate) + b"".join(frames))
    return f"--use-file-for-fake-video-capture={file}"
