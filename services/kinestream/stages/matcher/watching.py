"""Watches a camera frame by frame, and does each frame's work once.

Live streams and taught clips both pass through here, so they are seen in the same way.
"""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from kinestream.arrays import Float32Array, ImageArray
from kinestream.stages.matcher import interest
from kinestream.stages.matcher.actor import Actor, Box
from kinestream.stages.matcher.crops import crop
from kinestream.stages.matcher.cuboids import NO_PATCHES, Patches, patches_of
from kinestream.stages.matcher.methods import Method
from kinestream.stages.matcher.motion import FLOW, HOF, HOG, SCENE_HOG, motion_cells
from kinestream.vision.change import Light, compare, shrink
from kinestream.vision.unstored import UNSTORED
from kinestream.vision.video import LONGEST_STEP_S, survives_thinning

PASSING_UPSETS = 3  # so many are a cut or the lights, and are skipped; more are a camera that moves
STILL_DIRECTIONS = 0.1  # added to each direction's share, so that a faint movement points nowhere


@dataclass(slots=True)
class Sight:
    """What one frame shows of the actor."""

    energy: float  # how much moves; 0 in a still frame
    traits: list[Float32Array]  # a vector for each recurrence plot
    patches: Patches = NO_PATCHES
    coded: tuple[object, Float32Array] | None = None  # a codebook, and its code for this frame


_NO_PICTURE, _NO_SMALL = np.zeros((1, 1), np.uint8), np.zeros((1, 1), np.float32)


@dataclass(slots=True)
class Moment:
    """A frame that was looked at. A snapshot keeps nothing of what it shows, which follows from the frames."""

    t: float
    ticket: int  # by which the runtime can give the frame again
    box: Box | None = None  # None if nothing moved
    light: Light | None = None
    picture: Annotated[ImageArray, *UNSTORED] = field(default_factory=_NO_PICTURE.view)
    small: Annotated[Float32Array, *UNSTORED] = field(default_factory=_NO_SMALL.view)
    sight: Annotated[Sight, *UNSTORED] = field(default_factory=lambda: Sight(0.0, []))

    @property
    def energy(self) -> float:
        return self.sight.energy


@dataclass(slots=True)
class Watch:
    actor: Actor = field(default_factory=Actor)
    moments: list[Moment] = field(default_factory=list)
    upsets: int = 0  # frames in a row in which the whole scene changed

    def accepts(self, t: float) -> bool:
        return survives_thinning(t, self.moments[-1].t if self.moments else None)

    def look(self, t: float, picture: ImageArray, method: Method, ticket: int = -1, zoom: float = 1.0) -> Moment:
        """Adds a moment for a gray picture. `zoom` widens the actor's box."""
        moment = Moment(t, ticket, picture=picture, small=shrink(picture))
        last = self.moments[-1] if self.moments else None
        if last and t - last.t <= LONGEST_STEP_S and last.picture.shape == picture.shape:
            changed, light = compare(last.small, moment.small, picture.shape)
            self.upsets = self.upsets + 1 if light.upset else 0
            if not 0 < self.upsets <= PASSING_UPSETS and (box := self.actor.follow(changed, t, picture.shape)):
                moment.box, moment.light = box._replace(side=zoom * box.side), light
        else:
            self.actor = Actor()
        self._add(moment, method)
        return moment

    def restore(self, pictures: list[ImageArray] | None, method: Method) -> None:
        """Works out again what a snapshot left out, from a picture for each moment. With none, they were still."""
        stored, self.moments = self.moments, []
        for i, moment in enumerate(stored):
            if pictures:
                moment.picture, moment.small = pictures[i], shrink(pictures[i])
            else:
                moment.box = None
            self._add(moment, method)

    def _add(self, moment: Moment, method: Method) -> None:
        self.moments.append(moment)
        recent = self.moments[-interest.FRAMES :]
        moment.sight = _see(recent, method)
        if len(recent) == interest.FRAMES:
            recent[0].picture, recent[0].small = _NO_PICTURE, _NO_SMALL


def _see(recent: list[Moment], method: Method) -> Sight:
    """The sight of the last of some moments."""
    *earlier, now = recent
    if not earlier or now.box is None or now.light is None:
        last = earlier[-1].sight if earlier else None
        return Sight(0.0, _still_traits(last, method))
    box, light, before = now.box, now.light, earlier[-1]
    shaken = Box(box.x - light.shake[0], box.y - light.shake[1], box.side)
    tones = crop(now.picture, box, light.white)
    cells = motion_cells(crop(before.picture, shaken, light.white), tones, now.t - before.t, light)
    energy = float(np.sqrt(cells[:, :, HOF].sum(axis=2)).sum())
    if method.interest_points:
        padded = [recent[0]] * (interest.FRAMES - len(recent)) + recent
        volume = np.array([crop(moment.picture, box, light.white) for moment in padded])
        described = interest.frame_descriptor(volume, np.array([moment.t for moment in padded]))
        return Sight(energy, [described.astype(np.float32)])
    return Sight(energy, _traits(cells), patches_of(cells) if method.cuboids else NO_PATCHES)


def _traits(cells: Float32Array) -> list[Float32Array]:
    """The pose, the pose of what moves, the flow, and its directions.

    A camera's roll only reorders each vector, and so leaves the distances between frames as they were.
    """
    rows = cells[::2] + cells[1::2]
    coarse = rows[:, ::2] + rows[:, 1::2]
    directions = np.sqrt(cells[:, :, HOF].sum(axis=(0, 1))) + np.float32(STILL_DIRECTIONS)
    parts = np.sqrt(coarse[:, :, SCENE_HOG]), np.sqrt(coarse[:, :, HOG]), coarse[:, :, FLOW]
    return [*(part.ravel() for part in parts), directions / np.linalg.norm(directions)]


_STILL = _traits(np.zeros((16, 16, FLOW.stop), np.float32))
_NO_POINTS = np.zeros(interest.REGIONS**2 * interest.DESCRIPTOR_SIZE, np.float32)


def _still_traits(last: Sight | None, method: Method) -> list[Float32Array]:
    """Nothing moves, and the pose is as it was."""
    if method.interest_points:
        return [_NO_POINTS]
    return [last.traits[0], *_STILL[1:]] if last else _STILL
