"""Space-time interest points (Dollár, Rabaud, Cottrell and Belongie) and their 3-D SURF-like descriptors.

The method `stip` describes each frame by these. A volume is a (frames, height, width) stack of crops, with a time for
each frame. Points are found in its middle frame, where the brightness oscillates most.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from kinestream.arrays import Float32Array, Floats, Integers

SURF_SIZE = 48  # Six sums in each of a cube's eight parts.


@dataclass(frozen=True)
class InterestPointTuning:
    volume_frames: int = 7  # The length of the temporal filter. It is odd, so that a volume has a middle frame.
    sigma_px: float = 1.0  # The width of the Gaussian that smooths each frame.
    tau_s: float = 0.1  # The width of the envelope of the temporal Gabor filters.
    frequency_hz: float = 2.5  # The frequency to which those filters respond most.
    min_response: float = 1e-4  # A local maximum with a weaker response is not a point.
    min_response_share: float = 0.02  # Nor is one with less than this share of the frame's strongest response.
    max_points: int = 30  # Only this many of a frame's strongest points are described.
    cube_radius_px: int = 6  # The distance from a point to the sides of the cube that describes it.
    regions: int = 4  # A frame pools its points in a grid with this many regions on a side, to keep their layout.
    region_sigma: float = 0.625  # A point counts toward nearby regions by a Gaussian this many regions wide.


TUNING = InterestPointTuning()

FRAME_DESCRIPTOR_SIZE = TUNING.regions**2 * SURF_SIZE


def smooth(volume: Float32Array) -> Float32Array:
    return np.array([cv2.GaussianBlur(frame, (0, 0), TUNING.sigma_px) for frame in volume], np.float32)


def response(smoothed: Float32Array, t: Floats) -> Floats:
    """R = (I * g * h_even)² + (I * g * h_odd)², where h = −cos or −sin(2πωt) · exp(−t²/τ²), and `smoothed` is I * g."""
    lags = t - t[len(t) // 2]
    envelope, phases = np.exp(-((lags / TUNING.tau_s) ** 2)), 2 * np.pi * TUNING.frequency_hz * lags
    filters = -np.array([np.cos(phases), np.sin(phases)]) * envelope
    filters -= np.outer(filters.sum(axis=1), envelope / envelope.sum())  # Each sums to 0, so a still scene gives 0.
    return np.asarray((np.tensordot(filters, smoothed, axes=1) ** 2).sum(axis=0), np.float64)


def find_points(responses: Floats) -> Integers:
    """(points, 2): the rows and columns of the strongest local maxima, strongest first."""
    peaks = responses == cv2.dilate(responses, np.ones((3, 3), np.uint8))
    points = np.argwhere(peaks & (responses > max(TUNING.min_response, TUNING.min_response_share * responses.max())))
    return points[np.argsort(-responses[points[:, 0], points[:, 1]], kind="stable")[: TUNING.max_points]]


def surf(smoothed: Float32Array, points: Integers) -> Floats:
    """(points, SURF_SIZE): Σd and Σ|d| of the Haar responses d along t, y and x, in each of a cube's 2×2×2 parts."""
    radius = TUNING.cube_radius_px
    padded = np.pad(smoothed, ((0, 0), (radius, radius), (radius, radius)), mode="edge")
    haar = np.moveaxis(np.array(np.gradient(padded)), 0, -1)[1:-1]
    half = (len(haar) + 1) // 2  # The middle frame belongs to both halves.
    descriptors = np.zeros((len(points), SURF_SIZE))
    for descriptor, (row, column) in zip(descriptors, points, strict=True):
        cube = haar[:, row : row + 2 * radius, column : column + 2 * radius]
        quarters = np.concatenate([cube, np.abs(cube)], axis=-1).reshape(-1, 2, radius, 2, radius, 6).sum(axis=(2, 4))
        descriptor[:] = np.concatenate([quarters[:half].sum(axis=0), quarters[-half:].sum(axis=0)], axis=None)
    return np.asarray(descriptors / np.linalg.norm(descriptors, axis=1, keepdims=True).clip(1e-9), np.float64)


def frame_descriptor(volume: Float32Array, t: Floats) -> Floats:
    """The middle frame as a unit vector: its points' descriptors, summed by region. It is zero if there are none."""
    smoothed = smooth(volume)
    responses = response(smoothed, t)
    points = find_points(responses)
    region_px = volume.shape[1] / TUNING.regions
    centers = region_px * (np.arange(TUNING.regions) + 0.5)
    nearness = np.exp(-0.5 * ((points[:, :, None] - centers) / (TUNING.region_sigma * region_px)) ** 2)
    strength = responses[points[:, 0], points[:, 1]] ** 0.25
    pooled = np.einsum("pr,pc,p,pd->rcd", nearness[:, 0], nearness[:, 1], strength, surf(smoothed, points)).ravel()
    return np.asarray(pooled / max(float(np.linalg.norm(pooled)), 1e-9), np.float64)
