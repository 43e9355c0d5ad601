"""Proposes regions that may be a moving object, by frame differencing and color backprojection.

The difference between two frames shows roughly where something moved, but not its outline. The thing that moved has
colors that are more common there than in the rest of the scene, so backprojecting those colors gives its region. The
arm is removed from that region, and what is left is scored.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from kinestream.arrays import BoolArray
from kinestream.stages.tracker.working_frame import WorkingFrame, color_difference
from kinestream.vision import masks
from kinestream.vision.arm_removal import held_objects
from kinestream.vision.color_histograms import backprojection, color_histogram, surround_contrast


@dataclass(frozen=True)
class MotionProposalTuning:
    min_difference: int = 20  # A pixel has changed only if it differs by more than this many levels.
    noise_factor: int = 5  # It must also differ by more than this many times the median difference.
    min_changed_pixels: int = 25  # With fewer changed pixels than this, nothing is proposed.
    max_changed_share: float = 0.45  # If more of the frame changes, it is the lighting, a cut or a moving camera.
    # Changed pixels are grouped by a closing of this radius, because a plain object changes only along its edges.
    grouping_radius_px: int = 7
    min_probability: float = 0.8  # A pixel has the colors of what moved if its backprojection is above this.

    min_area_px: int = 70  # An object has at least this many pixels.
    max_area_share: float = 0.45  # An object covers at most this share of the frame.
    min_solidity: float = 0.7  # An object fills at least this share of its convex hull.
    min_changed_outline: float = 0.35  # At least this share of a moving object's outline has changed.
    min_hand_area: float = 0.04  # An object is in a hand if the moving skin beside it has this share of its area.
    min_contrast_in_hand: float = 0.55  # An object in a hand needs this much color contrast with its surroundings.
    min_contrast_without_hand: float = 0.72  # An object with no visible hand needs this much.


TUNING = MotionProposalTuning()


class MotionProposal(NamedTuple):
    score: float
    region: BoolArray  # Where the object is in the later frame.
    in_hand: bool


def propose(before: WorkingFrame, now: WorkingFrame) -> list[MotionProposal]:
    """The regions that may be an object that moved between two frames, best first."""
    if (changed := _changed_pixels(before, now)) is None:
        return []
    near_change = masks.dilated(changed, 2)
    groups = masks.components(masks.closed(changed, TUNING.grouping_radius_px), min_share=0.1)
    changed_areas = [masks.hull_filled(group) for group in groups]
    background = color_histogram(now.bins, ~np.any(changed_areas, axis=0))
    proposals = []
    for changed_area in changed_areas[:3]:
        probability = backprojection(now.bins, color_histogram(now.bins, changed_area), background)
        foreground = masks.opened(masks.closed(probability > TUNING.min_probability, 1), 1)
        for blob in masks.components(masks.connected_to(foreground, changed_area), min_share=0.3, max_count=2):
            for region in held_objects(blob, now.picture)[:3]:
                hand = masks.connected_to(masks.opened(foreground & ~region & now.skin, 1), masks.dilated(region, 3))
                in_hand = bool(hand.sum() >= TUNING.min_hand_area * region.sum())
                if score := _score(region, in_hand, near_change, now):
                    proposals.append(MotionProposal(score, region, in_hand))
    return sorted(proposals, key=lambda proposal: -proposal.score)


def _changed_pixels(before: WorkingFrame, now: WorkingFrame) -> BoolArray | None:
    """The mask of the pixels that changed, or None if they are too few or too many to be an object."""
    difference = color_difference(before.picture, now.picture)
    # This spares a still scene the cost of the median.
    if np.count_nonzero(difference > TUNING.min_difference) < TUNING.min_changed_pixels:
        return None
    noise = float(np.median(difference[::3, ::3]))
    changed = np.asarray(difference > max(TUNING.min_difference, TUNING.noise_factor * noise))
    return changed if changed.sum() >= TUNING.min_changed_pixels and changed.mean() < TUNING.max_changed_share else None


def _score(region: BoolArray, in_hand: bool, near_change: BoolArray, now: WorkingFrame) -> float:
    """Higher for a larger region that stands out more and whose outline changed more. It is 0 for a rejected one.

    The test of contrast rejects the place that an object has just left, which changed too but looks like its
    surroundings.
    """
    area = int(region.sum())
    if not TUNING.min_area_px <= area <= TUNING.max_area_share * region.size:
        return 0.0
    if area < TUNING.min_solidity * cv2.contourArea(masks.convex_hull(region)):
        return 0.0
    changed_outline = float(near_change[masks.dilated(region, 1) & ~region].mean())
    contrast = surround_contrast(now.bins, region)
    min_contrast = TUNING.min_contrast_in_hand if in_hand else TUNING.min_contrast_without_hand
    if changed_outline < TUNING.min_changed_outline or contrast < min_contrast:
        return 0.0
    return float(changed_outline * contrast * area**0.5)
