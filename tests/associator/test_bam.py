from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinestream import KinestreamError, SpikingBAM, xor_phase
from tests.support.drawings import rng
from tests.support.neurons import simulate


@cache
def full():
    """Do not change it."""
    bam, (xs, ys) = SpikingBAM(), rng().random((2, 10_000, 1024)) < 0.5
    for pair in zip(xs, ys, strict=True):
        bam.add(*pair)
    return bam, xs, ys


def flipped(pattern, share, random):
    return pattern ^ (random.permutation(pattern.size).reshape(pattern.shape) < share * pattern.size)


def erased(pattern, share, random):
    return np.where(random.permutation(pattern.size).reshape(pattern.shape) < share * pattern.size, np.nan, pattern)


@given(st.integers(0, 9_999), st.sampled_from([(flipped, 0.3), (erased, 0.5), (erased, 0.9)]))
def test_a_damaged_cue_recalls_its_pair_exactly_and_no_other_in_both_directions(number, damage):
    (bam, xs, ys), (spoil, share), random = full(), damage, rng(number)
    (forward,), (backward,) = (
        bam.forward(spoil(xs[number], share, random)),
        bam.backward(spoil(ys[number], share, random)),
    )
    for found in (forward, backward):
        np.testing.assert_array_equal([found.x, found.y], [xs[number], ys[number]])
        assert found.score == pytest.approx(0.4 if spoil is flipped else 1, abs=0.01)


def test_unknown_cues_get_no_answer():
    bam, xs, _ = full()
    strangers = [*(rng(1).random((200, 1024)) < 0.5), np.zeros(1024), np.ones(1024), np.full(1024, np.nan), ~xs[0]]
    assert [found for cue in strangers for found in bam.forward(cue)] == []
    assert SpikingBAM().forward([0, 1]) == []


def test_many_to_many_is_ranked_and_pairs_come_and_go():
    random, bam = rng(), SpikingBAM()
    cue, first, second, third = random.random((4, 512)) < 0.5
    for pair in ((flipped(cue, 0.2, random), third), (cue, first), (cue, first)):
        bam.add(*pair)
    assert [found.y.tolist() for found in bam.forward(cue)] == [first.tolist(), third.tolist()]
    bam.add(near := flipped(cue, 0.1, random), second)
    bam.add(near, first)
    bam.forget(cue, first)
    assert [found.y.tolist() for found in bam.forward(cue)] == [second.tolist(), first.tolist(), third.tolist()]
    assert len(bam) == 3
    with pytest.raises(KinestreamError, match="not stored"):
        bam.forget(cue, first)


def test_every_cued_field_must_match():
    bam, (white, red, round_, square, cup) = SpikingBAM(fields=(2, 1)), rng().random((5, 256)) < 0.5
    bam.add([white, square], cup)
    assert bam.forward([white, round_]) == bam.forward([red, square]) == []
    assert bam.forward([white, [None] * 256])[0].x.tolist() == [white.tolist(), square.tolist()]


def test_a_textbook_pair_of_a_few_neurons():
    bam = SpikingBAM()
    bam.add([1, -1, 1, -1, 1, -1], [1, 1, -1, -1])
    bam.add([1, 1, 1, 0, 0, 0], [1, 0, 1, 0])
    assert [found.y.tolist() for found in bam.forward([1, 0, 1, 0, 1, 0])] == [[1, 1, 0, 0]]
    with pytest.raises(KinestreamError, match=r"shape \(6,\), not \(2, 3\)"):
        bam.forward(np.zeros((2, 3)))


def glyph(letter):
    return cv2.putText(np.zeros((40, 40), np.uint8), letter, (7, 32), cv2.FONT_HERSHEY_SIMPLEX, 1.2, 255, 2) > 127


@pytest.mark.parametrize("ink", [True, False])
def test_pictures_that_are_mostly_blank_are_recalled_and_unknown_ones_are_not(ink):
    bam, random = SpikingBAM(), rng()
    for letter in "AKSTO":
        bam.add(glyph(letter) == ink, glyph(letter.lower()))
    for letter in "AKSTO":
        picture, top_only = glyph(letter) == ink, (glyph(letter) & (np.arange(40) < 20)[:, None]) == ink
        for cue in (flipped(picture, 0.15, random), erased(picture, 0.5, random), top_only):
            np.testing.assert_array_equal(bam.forward(cue)[0].y, glyph(letter.lower()))
    assert [letter for letter in "LMVWX47 " if bam.forward(glyph(letter) == ink)] == []


@given(st.integers(0, 1000), st.booleans())
def test_a_clock_driven_network_fires_the_same_cells_in_the_same_order_and_sends_out_the_same_spikes(seed, backward):
    random, bam, neurons = rng(seed), SpikingBAM(), 256
    cue = random.permutation(neurons) < neurons / 2
    near = np.array([flipped(cue, share, random) for share in random.permutation([0, 0.06, 0.12, 0.2, 0.36, 0.5])])
    far = random.random((6, neurons)) < 0.5
    for pair in zip(far, near, strict=True) if backward else zip(near, far, strict=True):
        bam.add(*pair)
    silent = random.random(neurons) < 0.2

    def weights(patterns):
        """+1 for a neuron that fires at its peak in that pattern, and −1 for one that fires at its trough."""
        return np.cos(2 * np.pi * (np.array([xor_phase(p) for p in patterns]) - np.arange(neurons) / neurons)).round()

    times = np.where(silent, np.nan, xor_phase(cue))
    _, delays = simulate(times, weights(near).T, np.zeros(6), threshold=6.44 * np.sqrt((~silent).sum()), ticks=512)
    order = [cell for cell in np.argsort(delays) if np.isfinite(delays[cell])]
    found = (bam.backward if backward else bam.forward)(np.where(silent, np.nan, cue))
    assert 3 <= len(order) == len(found) <= 5
    for cell, recollection in zip(order, found, strict=True):
        # The cell's spike shifts each neuron of the other layer up or down, so it fires at its peak or its trough.
        clock = np.arange(512)[:, None] / 512
        swing = weights(far)[cell] * np.cos(2 * np.pi * (clock - np.arange(neurons) / neurons))
        np.testing.assert_allclose(xor_phase(recollection.x if backward else recollection.y), swing.argmax(0) / 512)
