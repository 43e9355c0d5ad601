"""Each part of the chain, against an independent reference or a case that can be worked by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from kinestream import KinestreamError, recurrence_matrix
from kinestream.stages.matcher import flow_histograms, interest_points, mixtures, recurrence, ridge_head
from kinestream.stages.matcher.cuboids import BlockGrid, describe_cuboids
from kinestream.stages.matcher.fuzzy_cmeans import relational_c_means
from kinestream.stages.matcher.mixtures import PCA, GaussianMixture
from kinestream.stages.matcher.ridge_head import TrainingSet, fit_head
from kinestream.stages.matcher.vocabulary import Vocabulary, cluster_into_words
from kinestream.vision.frame_difference import Compensation
from tests.support.drawings import rng

STIP, HEAD = interest_points.TUNING, ridge_head.TUNING
T = 0.08 * np.arange(STIP.volume_frames)


def blobs(centers, each=40, spread=0.3):
    return np.concatenate([rng(i).normal(center, spread, (each, len(center))) for i, center in enumerate(centers)])


def texture(seed=0):
    return (0.5 + gaussian_filter(rng(seed).normal(size=(64, 64)), 2)).astype(np.float32)


def test_a_blinking_spot_is_the_one_interest_point_of_a_textured_scene():
    volume = np.tile(texture(), (STIP.volume_frames, 1, 1))
    assert len(interest_points.find_points(interest_points.response(interest_points.smooth(volume), T))) == 0
    volume[:, 19:22, 39:42] += np.cos(2 * np.pi * STIP.frequency_hz * T)[:, None, None]
    assert interest_points.find_points(interest_points.response(interest_points.smooth(volume), T)).tolist() == [
        [20, 40]
    ]


def test_the_response_is_the_energy_of_a_complex_gabor_filter():
    volume, t = rng(1).random((STIP.volume_frames, 5, 5), np.float32), T + rng(2).uniform(0, 0.03, len(T))
    envelope = np.exp(-(((t - t[3]) / STIP.tau_s) ** 2))
    gabor = envelope * np.exp(2j * np.pi * STIP.frequency_hz * (t - t[3]))
    signal = volume - np.average(volume, axis=0, weights=envelope)
    np.testing.assert_allclose(interest_points.response(volume, t), np.abs(np.einsum("t,tyx->yx", gabor, signal)) ** 2)


def test_the_surf_descriptor_of_a_ramp_repeats_its_slopes_in_all_eight_parts():
    t, y, x = np.mgrid[: STIP.volume_frames, :40, :40].astype(np.float32)
    (descriptor,) = interest_points.surf(2 * t - y + 2 * x, np.array([[20, 20]]))
    np.testing.assert_allclose(descriptor.reshape(8, 6), np.tile([2, -1, 2, 2, 1, 2], (8, 1)) / 12, atol=1e-6)


def test_the_surf_descriptor_says_in_which_part_something_happened():
    volume = np.zeros((STIP.volume_frames, 40, 40), np.float32)
    volume[0, 16, 23] = 1  # early, above and to the right
    (descriptor,) = interest_points.surf(volume, np.array([[20, 20]]))
    assert np.argwhere(descriptor.reshape(2, 2, 2, 6).any(axis=3)).tolist() == [[0, 0, 1]]


@given(arrays(float, st.tuples(st.integers(1, 12), st.integers(1, 6)), elements=st.integers(-99, 99)))
def test_the_recurrence_matrix_is_the_distance_between_frames_from_any_origin(frames):
    np.testing.assert_allclose(recurrence_matrix(frames + 1e9), cdist(frames, frames), atol=1e-6)


@pytest.mark.parametrize("frames", [[], 3, [1, np.nan]])
def test_a_recurrence_matrix_needs_finite_frames(frames):
    with pytest.raises(KinestreamError):
        recurrence_matrix(frames)


def test_steady_travel_has_one_gradient_direction():
    rows, columns = np.mgrid[: recurrence.SIZE, : recurrence.SIZE]
    described = recurrence.descriptors(np.abs(columns - rows)[None].astype(np.float32))
    shares = (described**2).reshape(recurrence.POSITIONS, -1, recurrence.DIRECTIONS).sum(axis=1)
    np.testing.assert_allclose(shares, np.tile(np.eye(8)[7], (recurrence.POSITIONS, 1)), atol=2e-3)  # right and up


def test_a_descriptor_equals_a_plain_count_over_its_half_disc():
    plot = gaussian_filter(rng(3).random((32, 32)), 1).astype(np.float32)
    down, across = np.gradient(plot)
    position, radius, counts = 5, recurrence.TUNING.radii[0], np.zeros((11, 8))
    for row, column in zip(*np.triu_indices(32, 1), strict=True):
        offset = complex(row - 10.5, column - 10.5) * np.exp(-0.25j * np.pi)  # the diagonal is now the real axis
        if abs(offset) < radius:
            ring = np.digitize(abs(offset), [radius / 4, radius / 2])
            cell = 5 * ring - 4 + int(np.angle(offset) // (np.pi / 5)) if ring else 0
            gradient = complex(across[row, column], down[row, column])
            apart = np.abs(np.angle(gradient * np.exp(-0.25j * np.pi * np.arange(8)))) / (np.pi / 4)
            counts[cell] += abs(gradient) * np.maximum(1 - apart, 0)
    found = recurrence.descriptors(plot[None])[position, :88] ** 2 * len(recurrence.TUNING.radii)
    np.testing.assert_allclose(found, counts.ravel() / counts.sum(), atol=1e-4)


def test_descriptors_hardly_depend_on_the_frame_rate_or_the_plots_scale():
    def described(t, scale=1.0):
        plot = scale * recurrence_matrix(np.column_stack([np.sin(3 * t), t**2 / 4]))
        return recurrence.descriptors(recurrence.resampled(plot[None].astype(np.float32), t)).ravel() / 4

    even, uneven = np.linspace(0, 3, 46), np.sort(np.r_[0, 3, np.linspace(0.1, 2.9, 29) + rng(4).uniform(0, 0.04, 29)])
    assert described(even) @ described(uneven, scale=50) > 0.98
    assert described(even) @ described(even[:23]) < 0.8


def test_on_euclidean_distances_nerf_is_fuzzy_c_means():
    points = blobs([(0, 0), (3, 0), (0, 2)], spread=0.7)
    found = relational_c_means(cdist(points, points, "sqeuclidean"), 3, m=2.0)
    memberships = np.repeat(np.eye(3), 40, axis=1)
    for _ in range(200):
        centers = memberships**2 @ points / (memberships**2).sum(axis=1, keepdims=True)
        closeness = 1 / cdist(centers, points, "sqeuclidean")
        memberships = closeness / closeness.sum(axis=0)
    assert found.beta == 0
    np.testing.assert_allclose(found.memberships[found.memberships[:, ::40].argmax(axis=0)], memberships, atol=5e-3)


def test_nerf_spreads_dissimilarities_that_no_points_could_have():
    # Item 0 is at 0.1 from items 1 and 2, which are at 1 from each other: the triangle inequality fails.
    squares = np.full((5, 5), 25.0)
    squares[:3, :3], squares[3:, 3:] = [[0, 0.01, 0.01], [0.01, 0, 1], [0.01, 1, 0]], 1 - np.eye(2)
    found = relational_c_means(squares, 2)
    # With v = (⅓, ⅓, ⅓), d = 0.02/3 − 1.02/9 and ‖v − e‖² = ⅔, so β = −2d / ⅔.
    assert found.beta == pytest.approx(0.32, abs=1e-3)
    assert found.memberships.round(3).tolist() == [[1, 1, 1, 0, 0], [0, 0, 0, 1, 1]]


@pytest.mark.parametrize("count", [3, 5])
def test_the_number_of_visual_words_follows_the_descriptors(count):
    assert len(cluster_into_words(blobs(6 * np.eye(count)).astype(np.float32), word_counts=(2, 3, 5, 8))) == count


def test_a_histogram_is_the_share_of_descriptors_in_each_word():
    words = blobs(8 * np.eye(40)[:3]).astype(np.float32)
    vocabulary = Vocabulary.fit([words], word_counts=(3,))
    np.testing.assert_allclose(np.sort(vocabulary.histogram(words[10:50])), [0, 0.25, 0.75], atol=0.01)


def test_a_mixture_recovers_the_gaussians_that_were_drawn():
    samples = np.concatenate([rng(5).normal([0, 0], [1, 0.5], (3000, 2)), rng(6).normal([5, 3], 0.7, (1000, 2))])
    mixture = GaussianMixture.fit(samples.astype(np.float32), 2, iterations=60)
    order = np.argsort(-mixture.priors)
    unfloored = mixture.variances[order] - mixtures.TUNING.added_variance * samples.var(axis=0)
    np.testing.assert_allclose(mixture.priors[order], [0.75, 0.25], atol=0.01)
    np.testing.assert_allclose(mixture.means[order], [[0, 0], [5, 3]], atol=0.06)
    np.testing.assert_allclose(np.sqrt(unfloored), [[1, 0.5], [0.7, 0.7]], atol=0.05)


def test_posteriors_and_fisher_vectors_agree_with_the_density_and_its_slopes():
    priors, means, deviations = np.array([0.3, 0.7]), np.array([[0.0, 1], [1, 0]]), np.array([[1.0, 0.6], [0.8, 2]])
    samples, weights = rng(7).normal(size=(9, 2)), rng(8).random(9)

    def densities(parameters):
        parts = zip(priors, parameters[:, :2], parameters[:, 2:], strict=True)
        return np.array([p * multivariate_normal(mean, np.diag(sigma**2)).pdf(samples) for p, mean, sigma in parts]).T

    parameters, mixture = np.hstack([means, deviations]), GaussianMixture(priors, means, deviations**2)
    here = densities(parameters)
    np.testing.assert_allclose(mixture.posteriors(samples), here / here.sum(axis=1, keepdims=True), atol=1e-6)
    nudged = [densities(parameters + 1e-6 * nudge).sum(axis=1) for nudge in np.eye(8).reshape(8, 2, 4)]
    slopes = (np.log(nudged / here.sum(axis=1)) @ weights).reshape(2, 4) / 1e-6
    scale = np.hstack([deviations, deviations / 2**0.5]) / np.sqrt(priors)[:, None]
    np.testing.assert_allclose(mixture.fisher_vector(samples, weights), (slopes * scale).ravel(), atol=1e-4)


def test_pca_keeps_the_axes_that_vary_most():
    samples = (rng(9).normal(size=(2000, 4)) * [0.1, 9, 0.1, 4]).astype(np.float32)
    np.testing.assert_allclose(np.abs(PCA.fit(samples, 2).axes.T), [[0, 0, 0, 1 / 2], [0, 1 / 3, 0, 0]], atol=0.02)


def test_weights_templates_and_the_threshold_agree_with_fitting_again():
    rows, targets = (
        blobs(0.4 * np.eye(5)[:3], each=4, spread=0.08).astype(np.float32),
        np.repeat(np.eye(3)[:, :2], 4, axis=0),
    )
    examples = np.repeat(list("abcdef"), 2)

    def ridge(kept):
        return np.linalg.solve(
            rows[kept].T @ rows[kept] + HEAD.ridge / (1 + HEAD.mirror_weight) * np.eye(5), rows[kept].T @ targets[kept]
        )

    closed_set, open_set, templates, threshold = fit_head(
        TrainingSet(rows, rows, targets, examples), 10, nearest_template=False
    )
    np.testing.assert_allclose(closed_set, ridge(examples != "f"), atol=1e-4)
    np.testing.assert_allclose(open_set, ridge(examples != ""), atol=1e-4)
    np.testing.assert_allclose(
        templates[:, 0], rows[:4].mean(axis=0) / np.linalg.norm(rows[:4].mean(axis=0)), atol=1e-5
    )
    left_out = [rows[i] @ ridge(examples != examples[i]) @ targets[i] for i in (0, 2, 4, 6)]
    assert threshold == pytest.approx(
        (HEAD.threshold_share + HEAD.few_actions_share / 2) * np.median(left_out), abs=1e-4
    )


def test_flow_is_a_speed_whatever_the_time_between_frames():
    for pixels, elapsed_s in ((1, 0.04), (3, 0.12)):
        cells = flow_histograms.motion_cells(
            texture(), np.roll(texture(), pixels, axis=0), elapsed_s, Compensation(255)
        )[4:-4, 4:-4]
        np.testing.assert_allclose(np.median(cells[:, :, flow_histograms.MEAN_FLOW], axis=(0, 1)), [0, 2], atol=0.15)
        assert cells[:, :, flow_histograms.HOF].sum(axis=(0, 1)).argmax() == 2  # down the picture


def seen(turn):
    """The block grid of a made-up frame, with `turn` applied to its pictures and its flow as a camera would."""
    tones, flow = texture(1), 9 * (texture(2) - 0.5 + 1j * (texture(3) - 0.5))
    tones, flow = turn(tones, 1), turn(flow, 1j)
    vectors = np.ascontiguousarray(np.stack([flow.real, flow.imag], axis=2), np.float32)
    return BlockGrid.from_cells(
        flow_histograms.histograms(np.ascontiguousarray(tones), np.ones((64, 64), np.float32), vectors)
    )


def test_a_mirrored_grid_is_the_grid_of_the_mirrored_frame():
    plain, mirrored = seen(lambda a, _: a), seen(lambda a, i: a[:, ::-1] if i == 1 else -a[:, ::-1].conj())
    np.testing.assert_allclose(plain.flipped(1).blocks, mirrored.blocks, atol=1)
    assert np.array_equal(plain.flipped(1).positions, mirrored.positions)


def test_cuboids_for_any_roll_do_not_change_with_a_quarter_turn():
    plain, turned = seen(lambda a, _: a), seen(lambda a, i: np.rot90(a, -1) * i)
    for any_roll in (True, False):
        one, other = (describe_cuboids(np.zeros(1), [grid], 0, any_roll)[0][-1] for grid in (plain, turned))
        assert np.allclose(one, other, atol=0.02) == any_roll
