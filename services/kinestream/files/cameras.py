"""Reads a webcam, or an RTSP or HTTP camera, for as long as it is asked to."""

import errno
import logging
import re
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import count
from math import inf
from os import PathLike
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from kinestream.errors import InputError
from kinestream.files.camera_tls import UntrustedError, VerifyingOpener
from kinestream.files.decoding import UNTIMED_FORMATS, playing_time_s, recorded_frames, video_of
from kinestream.files.display import Display
from kinestream.files.playlists import open_url
from kinestream.vision.video import TimedFrame, VideoSource

TIMEOUT_S = 5.0  # For connecting, and for each frame.
RETRY_DELAYS_S = (0.25, 0.5, 1.0, 2.0, 5.0)  # The backoff between reconnections. The last is repeated.
MAX_DRIFT_S = 5.0  # A camera's timestamps are trusted while they stay this close to the time of arrival.
POLL_S = 0.005  # How often a device is asked whether its next frame is ready.

_URL = re.compile(r"(rtsps?|https?)://(.*@)?([\w.-]+|\[[\da-f:]+\])?(:\d+)?(.*)", re.IGNORECASE | re.DOTALL)
_WEBCAM = re.compile(r"webcam(?::(\d+))?|/dev/video(\d+)|/dev/v4l/.+")

log = logging.getLogger(__name__)


def is_camera(source: str) -> bool:
    """A file or folder that happens to be called webcam does not switch the camera on."""
    return "://" in source or bool(_WEBCAM.fullmatch(source) and (source[0] == "/" or not Path(source).exists()))


@dataclass(frozen=True, eq=False)
class Camera(VideoSource):
    """A live camera, whose frames are timed in epoch seconds. A URL of a recording keeps its own times, and ends.

    TLS certificates are verified against the system's authorities. `ca` is a PEM file to trust instead, which holds
    an authority's certificate or the camera's own.
    """

    source: str = field(repr=False)  # It may hold a password.
    ca: str | PathLike[str] | None = None

    def __post_init__(self) -> None:
        if not (_URL.fullmatch(self.source) or _WEBCAM.fullmatch(self.source)):
            raise InputError("a camera is webcam, webcam:N, /dev/videoN, or an rtsp, rtsps, http or https URL")

    @property
    def name(self) -> str:
        """A name that is safe to show. Passwords are also put in a URL's path and query, so those are hashed.

        >>> Camera("rtsp://admin:secret@192.0.2.7:554/live?token=secret").name
        '192.0.2.7-e6400b'
        """
        if not (url := _URL.fullmatch(self.source)):
            return self.source.rpartition("/")[2]
        _, login, host, port, rest = url.groups(default="")
        if not host or re.search("[/?#]", login):  # The @ may be part of a password further on.
            host, rest = "camera", self.source
        return f"{host}-{sha256((port + rest).encode()).hexdigest()[:6]}"

    def timed_frames(self) -> Iterator[TimedFrame]:
        """Reconnects whenever the camera stalls or drops.

        It gives up if the first attempt shows that the camera will never work, and at any untrusted certificate.
        """
        permanent_errors = (av.HTTPClientError, FileNotFoundError, PermissionError, av.InvalidDataError, InputError)
        clock, failures, is_recording = _AlignedClock(), 0, False
        for attempt in count():
            try:
                with self._open() as container:
                    is_recording = bool(container.duration) and container.format.name not in UNTIMED_FORMATS
                    video, display = video_of(container), Display()
                    pixel_aspect = 1.0 if _WEBCAM.fullmatch(self.source) else float(video.sample_aspect_ratio or 1)
                    recorded = recorded_frames(container, video, self.name) if is_recording else None
                    for frame in recorded or _live_frames(container, video):
                        if failures:
                            log.info("the camera %s is online", self.name)
                        failures = 0
                        stamp = None if container.format.name in UNTIMED_FORMATS else frame.time
                        picture = display.show(frame, pixel_aspect)
                        if is_recording and stamp is not None:
                            yield playing_time_s(container, stamp), picture
                        else:
                            yield clock.time_of(stamp), picture
                if is_recording:
                    return
                reason = "it closed the connection"
            except (av.FFmpegError, OSError, InputError) as error:
                reason = "it timed out" if isinstance(error, av.ExitError) else getattr(error, "strerror", str(error))
                never_worked = not attempt and not clock.started and isinstance(error, permanent_errors)
                if is_recording or never_worked or isinstance(error, UntrustedError):
                    raise InputError(f"cannot read the camera {self.name}: {reason}") from None
            if not failures:
                log.info("the camera %s is offline (%s); trying again until it is back", self.name, reason)
            time.sleep(RETRY_DELAYS_S[min(failures, len(RETRY_DELAYS_S) - 1)])
            failures += 1

    def _open(self) -> InputContainer:
        if webcam := _WEBCAM.fullmatch(self.source):
            number = webcam[1] or "0"
            if sys.platform == "darwin":
                return av.open(number, "r", "avfoundation", {"framerate": "30"}, timeout=TIMEOUT_S)
            device = self.source if self.source.startswith("/") else f"/dev/video{number}"
            return av.open(device, "r", "v4l2", timeout=TIMEOUT_S)
        options = {"rtsp_transport": "tcp", "analyzeduration": "500000"}
        return open_url(self.source, options, VerifyingOpener(Path(self.ca) if self.ca else None, TIMEOUT_S))


def _live_frames(container: InputContainer, video: VideoStream) -> Iterator[av.VideoFrame]:
    """On macOS a webcam answers EAGAIN between frames. That ends PyAV's iterator, but the device is still open."""
    deadline = time.monotonic() + TIMEOUT_S
    while True:
        try:
            for frame in container.decode(video):
                yield frame
                deadline = time.monotonic() + TIMEOUT_S
            return
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise TimeoutError(errno.ETIMEDOUT, "it timed out") from None
            time.sleep(POLL_S)


class _AlignedClock:
    """Shifts a camera's timestamps onto the local clock, and keeps their even spacing. It never runs backward."""

    def __init__(self) -> None:
        self._offset, self._last = 0.0, -inf

    @property
    def started(self) -> bool:
        return self._last > -inf

    def time_of(self, stamp: float | None) -> float:
        now = time.time()
        earliest, latest = max(self._last, now - MAX_DRIFT_S), max(self._last, now) + MAX_DRIFT_S
        if stamp is not None and not earliest <= stamp + self._offset <= latest:
            self._offset = max(now, self._last) - stamp
        self._last = max(now if stamp is None else stamp + self._offset, self._last + 1e-3)
        return self._last
