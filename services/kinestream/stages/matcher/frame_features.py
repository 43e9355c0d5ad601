"""Feature extraction: finds the actor in each frame of a camera, and describes their pose and motion.

Each frame is processed once, however many windows later cover it. Live streams and taught clips both pass through
here, so that their features are comparable.
"""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from kinestream.arrays import Float32Array, ImageArray
from kinestream.stages.matcher import interest_points
from kinestream.stages.matcher.cuboids import EMPTY_GRID, BlockGrid
from kinestream.stages.matcher.flow_histograms import (
    CHANNELS,
    GRID_SIDE,
    HOF,
    HOG,
    MEAN_FLOW,
    UNMASKED_HOG,
    motion_cells,
)
from kinestream.stages.matcher.methods import Method
from kinestream.stages.matcher.motion_roi import MotionROI, Square, crop
from kinestream.stored_state import UNSTORED
from kinestream.vision.frame_difference import Compensation, compare_frames, shrink_and_blur
from kinestream.vision.video import MAX_FRAME_GAP_S, survives_thinning


@dataclass(frozen=True)
class FeatureTuning:
    # A frame in which the whole scene changed is taken for a cut or a light switch, and counts as still. If there are
    # more than this many in a row, the camera is moving, and they are used after all.
    max_skipped_global_changes: int = 3
    direction_floor: float = 0.1  # It is added to every direction of flow, so that a faint movement points nowhere.


TUNING = FeatureTuning()

CONTEXT_FRAMES = 8  # The features and cuboids of a frame can be computed again from this many frames before it.

_VOLUME_FRAMES = interest_points.TUNING.volume_frames
_NO_PICTURE = np.zeros((1, 1), np.uint8)
_NO_DOWNSCALED = np.zeros((1, 1), np.float32)


@dataclass(slots=True)
class FrameFeatures:
    """What one frame shows of the actor."""

    energy: float  # The amount of motion, which is 0 in a still frame.
    descriptors: list[Float32Array]  # A vector for each of the method's recurrence plots.
    grid: BlockGrid = EMPTY_GRID
    cached_code: tuple[object, Float32Array] | None = None  # A codebook, and its `frame_code` for this frame.


@dataclass(slots=True)
class FrameRecord:
    """A frame that survived thinning. A snapshot leaves out its pixels and features, and they are computed again."""

    t: float
    offset: int  # The offset of its input record, by which the runtime can replay it.
    square: Square | None = None  # Where the actor was. It is None if nothing moved.
    compensation: Compensation | None = None  # How the lighting and the camera changed since the frame before.
    picture: Annotated[ImageArray, *UNSTORED] = field(default_factory=_NO_PICTURE.view)
    downscaled: Annotated[Float32Array, *UNSTORED] = field(default_factory=_NO_DOWNSCALED.view)
    features: Annotated[FrameFeatures, *UNSTORED] = field(default_factory=lambda: FrameFeatures(0.0, []))

    @property
    def energy(self) -> float:
        return self.features.energy


@dataclass(slots=True)
class FeatureExtractor:
    """The recent frames of one camera. Its user deletes from `frames` those that it no longer needs."""

    roi: MotionROI = field(default_factory=MotionROI)
    frames: list[FrameRecord] = field(default_factory=list)
    global_changes: int = 0  # In how many frames in a row the whole scene has changed.

    def accepts(self, t: float) -> bool:
        """Whether a frame at this time should be added, or thinned out."""
        return survives_thinning(t, self.frames[-1].t if self.frames else None)

    def add(self, t: float, picture: ImageArray, method: Method, offset: int = -1, zoom: float = 1.0) -> FrameRecord:
        """Extracts the features of a gray picture. `zoom` scales the square around the actor, for augmentation."""
        frame = FrameRecord(t, offset, picture=picture, downscaled=shrink_and_blur(picture))
        last = self.frames[-1] if self.frames else None
        if last and t - last.t <= MAX_FRAME_GAP_S and last.picture.shape == picture.shape:
            changed, compensation = compare_frames(last.downscaled, frame.downscaled, picture.shape)
            self.global_changes = self.global_changes + 1 if compensation.is_global_change else 0
            skipped = 0 < self.global_changes <= TUNING.max_skipped_global_changes
            if not skipped and (square := self.roi.update(changed, t, picture.shape)):
                frame.square, frame.compensation = square._replace(side=zoom * square.side), compensation
        else:
            self.roi = MotionROI()
        self._append(frame, method)
        return frame

    def restore(self, pictures: list[ImageArray] | None, method: Method) -> None:
        """Computes what a snapshot left out, from a picture for each frame. Without them the frames count as still."""
        stored, self.frames = self.frames, []
        for i, frame in enumerate(stored):
            if pictures:
                frame.picture, frame.downscaled = pictures[i], shrink_and_blur(pictures[i])
            else:
                frame.square = None
            self._append(frame, method)

    def _append(self, frame: FrameRecord, method: Method) -> None:
        self.frames.append(frame)
        recent = self.frames[-_VOLUME_FRAMES:]
        frame.features = _features_of_last(recent, method)
        if len(recent) == _VOLUME_FRAMES:  # No later frame needs the oldest one's pixels.
            recent[0].picture, recent[0].downscaled = _NO_PICTURE, _NO_DOWNSCALED


def _features_of_last(recent: list[FrameRecord], method: Method) -> FrameFeatures:
    *earlier, now = recent
    if not earlier or now.square is None or now.compensation is None:
        return FrameFeatures(0.0, _still_descriptors(earlier[-1].features if earlier else None, method))
    square, compensation, before = now.square, now.compensation, earlier[-1]
    # The earlier crop is shifted by the camera's shake, so that both crops show the same part of the scene.
    shifted = Square(square.x - compensation.shake[0], square.y - compensation.shake[1], square.side)
    crops = crop(before.picture, shifted, compensation.white), crop(now.picture, square, compensation.white)
    cells = motion_cells(*crops, now.t - before.t, compensation)
    energy = float(np.sqrt(cells[:, :, HOF].sum(axis=2)).sum())
    if method.interest_points:
        padded = [recent[0]] * (_VOLUME_FRAMES - len(recent)) + recent
        volume = np.array([crop(frame.picture, square, compensation.white) for frame in padded])
        descriptor = interest_points.frame_descriptor(volume, np.array([frame.t for frame in padded]))
        return FrameFeatures(energy, [descriptor.astype(np.float32)])
    return FrameFeatures(energy, _descriptors(cells), BlockGrid.from_cells(cells) if method.cuboids else EMPTY_GRID)


def _descriptors(cells: Float32Array) -> list[Float32Array]:
    """Four vectors: the pose (HOG), the pose of the parts that move, the flow field, and a histogram of its directions.

    Rolling the camera only reorders each vector, and so leaves the distances between frames as they were.
    """
    rows = cells[::2] + cells[1::2]
    coarse = rows[:, ::2] + rows[:, 1::2]
    directions = np.sqrt(cells[:, :, HOF].sum(axis=(0, 1))) + np.float32(TUNING.direction_floor)
    maps = np.sqrt(coarse[:, :, UNMASKED_HOG]), np.sqrt(coarse[:, :, HOG]), coarse[:, :, MEAN_FLOW]
    return [*(values.ravel() for values in maps), directions / np.linalg.norm(directions)]


_STILL = _descriptors(np.zeros((GRID_SIDE, GRID_SIDE, CHANNELS), np.float32))
_NO_POINTS = np.zeros(interest_points.FRAME_DESCRIPTOR_SIZE, np.float32)


def _still_descriptors(previous: FrameFeatures | None, method: Method) -> list[Float32Array]:
    """The descriptors of a frame in which nothing moves. It keeps the previous frame's pose."""
    if method.interest_points:
        return [_NO_POINTS]
    return [previous.descriptors[0], *_STILL[1:]] if previous else _STILL
