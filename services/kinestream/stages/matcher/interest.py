"""Space-time interest points (Dollár, Rabaud, Cottrell and Belongie) and their 3-D SURF-like descriptors.

A volume is (frames, height, width), with a time for each frame. Points are found in its middle frame.
"""

import cv2
import numpy as np

from kinestream.arrays import Float32Array, Floats, Integers

FRAMES = 7
SIGMA = 1.0  # pixels
TAU_S, FREQUENCY_HZ = 0.1, 2.5
LEAST_RESPONSE, LEAST_SHARE = 1e-4, 0.02  # at all, and of the frame's strongest
MOST_POINTS = 30
RADIUS = 6  # pixels from a point to the side of its cube
REGIONS = 4  # a frame's descriptor pools its points in 4×4 regions

DESCRIPTOR_SIZE = 48


def smooth(volume: Float32Array) -> Float32Array:
    return np.array([cv2.GaussianBlur(frame, (0, 0), SIGMA) for frame in volume], np.float32)


def response(smoothed: Float32Array, t: Floats) -> Floats:
    """R = (I * g * h_even)² + (I * g * h_odd)², where h = −cos or −sin(2πωt) · exp(−t²/τ²)."""
    lags = t - t[len(t) // 2]
    envelope, phases = np.exp(-((lags / TAU_S) ** 2)), 2 * np.pi * FREQUENCY_HZ * lags
    filters = -np.array([np.cos(phases), np.sin(phases)]) * envelope
    filters -= np.outer(filters.sum(axis=1), envelope / envelope.sum())  # so that a still scene gives 0
    return np.asarray((np.tensordot(filters, smoothed, axes=1) ** 2).sum(axis=0), np.float64)


def interest_points(responses: Floats) -> Integers:
    """(points, 2): the rows and columns of the strongest local maxima, strongest first."""
    peaks = responses == cv2.dilate(responses, np.ones((3, 3), np.uint8))
    points = np.argwhere(peaks & (responses > max(LEAST_RESPONSE, LEAST_SHARE * responses.max())))
    return points[np.argsort(-responses[points[:, 0], points[:, 1]], kind="stable")[:MOST_POINTS]]


def surf(smoothed: Float32Array, points: Integers) -> Floats:
    """(points, 48): Σd and Σ|d| of the Haar responses along t, y and x, in each of a cube's 2×2×2 parts."""
    padded = np.pad(smoothed, ((0, 0), (RADIUS, RADIUS), (RADIUS, RADIUS)), mode="edge")
    haar = np.moveaxis(np.array(np.gradient(padded)), 0, -1)[1:-1]
    half = (len(haar) + 1) // 2  # the middle frame belongs to both halves
    descriptors = np.zeros((len(points), DESCRIPTOR_SIZE))
    for descriptor, (row, column) in zip(descriptors, points, strict=True):
        cube = haar[:, row : row + 2 * RADIUS, column : column + 2 * RADIUS]
        quarters = np.concatenate([cube, np.abs(cube)], axis=-1).reshape(-1, 2, RADIUS, 2, RADIUS, 6).sum(axis=(2, 4))
        descriptor[:] = np.concatenate([quarters[:half].sum(axis=0), quarters[-half:].sum(axis=0)], axis=None)
    return np.asarray(descriptors / np.linalg.norm(descriptors, axis=1, keepdims=True).clip(1e-9), np.float64)


def frame_descriptor(volume: Float32Array, t: Floats) -> Floats:
    """The middle frame as one unit vector: its points' descriptors, summed by where they are. Zero if it has none."""
    smoothed = smooth(volume)
    responses = response(smoothed, t)
    points = interest_points(responses)
    region = volume.shape[1] / REGIONS
    nearness = np.exp(-0.5 * ((points[:, :, None] - region * (np.arange(REGIONS) + 0.5)) / (0.625 * region)) ** 2)
    strength = responses[points[:, 0], points[:, 1]] ** 0.25
    pooled = np.einsum("pr,pc,p,pd->rcd", nearness[:, 0], nearness[:, 1], strength, surf(smoothed, points)).ravel()
    return np.asarray(pooled / max(float(np.linalg.norm(pooled)), 1e-9), np.float64)
