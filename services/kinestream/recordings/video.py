"""Recordings from a camera, whose examples are actions.

Pillow and OpenCV are imported only where pixels are needed, so that the services for points never load them.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, reduce
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from cachetools import LRUCache

from kinestream.arrays import BoolArray, ImageArray
from kinestream.diagnostics import MAX_UNUSABLE_STEPS, count_unusable_steps, diagnose_camera
from kinestream.errors import InputError
from kinestream.recordings.modality import Diagnosis, Excerpt, Modality, Run, TopicAndPartition, parse_excerpts, rate_of
from kinestream.recordings.thumbnails import Picture, middle_frame
from kinestream.records import ProducerRecord, Record, frame_record
from kinestream.times import RESTART_S, frame_time
from kinestream.vision.video import MIN_FRAME_SPACING_S, EncodedClip, VideoSource
from kinestream_schemas.frames import HEADERS
from kinestream_schemas.library import ClipExample, StreamSettings
from kinestream_schemas.topics import FRAMES
from kinestream_schemas.trajectories import TimeUnit

if TYPE_CHECKING:
    from kinestream.library.library import Library

IMAGE_SIGNATURES = (b"\xff\xd8", b"\x89PNG")  # The first bytes of a JPEG and of a PNG file.
MAX_HEADER_BYTES = 40  # No valid header of a frame is longer.
# Nobody sits quite still, so a frame counts as moving only if it changes by this share of what the busiest frames do.
MIN_SHARE_OF_BUSIEST = 0.2
BUSIEST_PERCENTILE = 95  # The maximum would be set by a single flash or jolt.

# The console asks about the same frames again and again, so the change between each pair is remembered.
_changed_pixels: LRUCache[tuple[int, int], float] = LRUCache(20_000)


class VideoModality(Modality[VideoSource, ClipExample]):
    recording_type = VideoSource
    type_name = "Clip"
    kind = "action"
    topic = FRAMES
    route = "frames"
    source_kind = "camera"
    classifier = "matcher"
    excerpts_needed = MAX_UNUSABLE_STEPS + 1

    def make_example(
        self, label: str, name: str | None, recording: VideoSource, settings: StreamSettings
    ) -> ClipExample:
        from kinestream.vision.examples import make_clip_example

        return make_clip_example(label, name, recording, settings)

    def check_example(self, example: ClipExample, thoroughly: bool) -> None:
        if not all(frame.startswith(IMAGE_SIGNATURES) for frame in example.frames):
            raise InputError("a frame is not a JPEG or PNG image")
        if thoroughly:
            from kinestream.vision.pictures import decode_picture

            for frame in example.frames:
                decode_picture(frame)

    def thumbnail(self, example: ClipExample) -> Picture:
        return middle_frame(example.frames)

    def event_kinds(self, library: "Library") -> set[str]:
        return {"object", *library.clip_kinds}

    def records(self, stream: str, recording: VideoSource, end: bool) -> Iterator[ProducerRecord]:
        return (frame_record(stream, frame) for frame in recording.messages(end=end))

    def runs(
        self, topic_partition: TopicAndPartition, records: Sequence[Record], stream: str, unit: TimeUnit | None
    ) -> Iterator[Run]:
        frames: list[tuple[float, bytes, Record]] = []

        def close_run(ended: bool) -> Iterator[Run]:
            if frames:
                times, images, sources = zip(*frames, strict=True)
                clip = EncodedClip(np.maximum.accumulate(times), images, stream=stream)
                yield Run.of(topic_partition, clip, clip.t, sources, ended)
                frames.clear()

        for record in records:
            with suppress(ValueError):
                frame = FRAMES.read(record.value or b"", record.headers)
                t = frame_time(frame, unit, record.timestamp / 1000)
                if frames and t < frames[-1][0] - RESTART_S:
                    yield from close_run(ended=True)
                frames.append((t, frame.image, record))
                if frame.end:
                    yield from close_run(ended=True)
        yield from close_run(ended=False)

    def is_moving(self, live: EncodedClip) -> BoolArray:
        from kinestream.vision.examples import MIN_CHANGED_PIXELS, changed_pixels
        from kinestream.vision.frame_difference import DIFFERENCE_SIDE
        from kinestream.vision.pictures import decode_picture

        small: Callable[[bytes], ImageArray] = lru_cache(maxsize=2)(
            lambda image: decode_picture(image, "L", DIFFERENCE_SIDE)
        )
        changes = np.zeros(len(live.t))
        for index, earlier in enumerate((live.t.searchsorted(live.t - MIN_FRAME_SPACING_S, side="right") - 1).tolist()):
            pair = live.images[max(earlier, 0)], live.images[index]
            if (key := (hash(pair[0]), hash(pair[1]))) not in _changed_pixels:
                _changed_pixels[key] = 0.0
                with suppress(InputError):
                    _changed_pixels[key] = changed_pixels(*map(small, pair))
            changes[index] = _changed_pixels[key]
        return np.asarray(
            changes > max(MIN_SHARE_OF_BUSIEST * np.percentile(changes, BUSIEST_PERCENTILE), MIN_CHANGED_PIXELS)
        )

    def preview(self, live: EncodedClip, settings: StreamSettings) -> Picture:
        return middle_frame(live.images)

    def excerpt(self, record: Record) -> Excerpt:
        headers = [(name, (text or b"")[:MAX_HEADER_BYTES]) for name, text in record.headers if name in HEADERS]
        return Excerpt(b"", headers, record.timestamp / 1000)

    def diagnose(self, excerpts: list[Excerpt], settings: StreamSettings, library: "Library") -> Diagnosis:
        unit = settings.time_unit
        times = list(parse_excerpts(excerpts, lambda e: frame_time(FRAMES.read(b"", e.headers), unit, e.received)))
        unusable = reduce(count_unusable_steps, (after - before for before, after in pairwise(times)), 0)
        return Diagnosis(diagnose_camera(unusable, self.kind in library.taught_kinds), rate_of(times), not unusable)
