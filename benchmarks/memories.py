"""Compares the spiking BAM with Kosko's rule, the pseudo-inverse and snnTorch, and XOR-phase with plain coding."""

import os
import string
from tempfile import NamedTemporaryFile

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import cv2
import numpy as np
from measuring import peer_says, report, seconds

from kinestream import SpikingBAM, xor_phase

NEURONS = 1024  # The size of each random pattern.
CUES = 200  # The number of recalls behind each figure.
ROUNDS = 10  # How often a classic BAM passes a cue back and forth.
RANDOM = np.random.default_rng(4)


def patterns(*shape):
    return RANDOM.random((*shape, NEURONS)) < 0.5


def chosen(cues, share):
    """A random mask that selects exactly that share of each cue's neurons."""
    return RANDOM.random(cues.shape).argsort(axis=1) < share * cues.shape[1]


def flipped(cues, share):
    return cues ^ chosen(cues, share)


def erased(cues, share):
    return np.where(chosen(cues, share), np.nan, cues)


def signs(cues):
    return np.nan_to_num(2 * cues.astype(np.float32) - 1)


def two_layers(forward, backward):
    """A classic BAM with these two weight matrices. It cannot reject a cue, so it always answers."""

    def recall(cues):
        x = signs(cues)
        for _ in range(ROUNDS):
            y = np.sign(x @ forward)
            x = np.sign(y @ backward)
        return list(y > 0)

    return recall


def kosko(xs, ys):
    weights = signs(xs).T @ signs(ys)
    return two_layers(weights, weights.T)


def pseudo_inverse(xs, ys):
    return two_layers(np.linalg.pinv(signs(xs)) @ signs(ys), np.linalg.pinv(signs(ys)) @ signs(xs))


def spiking(xs, ys, backward=False):
    bam = SpikingBAM()
    for pair in zip(xs, ys, strict=True):
        bam.add(*pair)
    if backward:
        return lambda cues: [found[0].x if (found := bam.backward(cue)) else None for cue in cues]
    return lambda cues: [found[0].y if (found := bam.forward(cue)) else None for cue in cues]


def exact(answers, wanted):
    return f"{100 * np.mean([np.array_equal(*pair) for pair in zip(answers, wanted, strict=True)]):.1f}%"


def answered(answers):
    return f"{sum(answer is not None for answer in answers):,} of {len(answers):,}"


def capacity_and_noise():
    print("Exact recall by Kosko's rule, the pseudo-inverse and the spiking BAM")
    for pairs, shares in (
        (16, [0.3]),
        (64, [0.3]),
        (256, [0, 0.1, 0.2, 0.3, 0.38, 0.42]),
        (1024, [0.3]),
        (4096, [0.3]),
    ):
        xs, ys = patterns(2, pairs)
        memories, asked = [rule(xs, ys) for rule in (kosko, pseudo_inverse, spiking)], RANDOM.integers(pairs, size=CUES)
        for share in shares:
            cues = flipped(xs[asked], share)
            report(f"{pairs:,} pairs, {share:.0%} flipped", "  ".join(exact(m(cues), ys[asked]) for m in memories))


def ten_thousand():
    xs, ys = patterns(2, 10_000)
    report("storing 10,000 pairs", f"{seconds(lambda: spiking(xs, ys), 1):.2f} s")
    for way, recall, cues, wanted in (
        ("forward", spiking(xs, ys), xs, ys),
        ("backward", spiking(xs, ys, True), ys, xs),
    ):
        report(f"every one of them {way}, 30% flipped", exact(recall(flipped(cues, 0.3)), wanted))
        report(f"every one of them {way}, half erased", exact(recall(erased(cues, 0.5)), wanted))
    report("random cues accepted", answered(recall(patterns(20_000))))
    report("one recall", f"{1000 * seconds(lambda: recall(ys[:CUES])) / CUES:.2f} ms")


def beside_snntorch(pairs):
    xs, ys = patterns(2, pairs)
    asked = RANDOM.integers(pairs, size=CUES)
    cues, recall = flipped(xs[asked], 0.3), spiking(xs, ys)
    assert np.array_equal(recall(cues), ys[asked])
    ours = seconds(lambda: recall(cues), 9) / CUES
    with NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, xs, ys, cues, ys[asked])
        theirs = " and ".join(f"{1e3 * s:.2f} ms ({s / ours:.0f}×)" for s in peer_says("snntorch_bam", file.name))
    report(f"a recall among {pairs:,} pairs", f"{1e6 * ours:.0f} µs; snnTorch, alone and {CUES} at once, {theirs}")


def pictures():
    def glyph(letter):
        return cv2.putText(np.zeros((40, 40), np.uint8), letter, (7, 32), cv2.FONT_HERSHEY_SIMPLEX, 1.2, 255, 2) > 127

    glyphs = np.array([glyph(letter).ravel() for letter in string.ascii_uppercase + string.digits])
    known, unknown, names = glyphs[::3], np.delete(glyphs, np.s_[::3], axis=0), patterns(12)
    memories, asked = [rule(known, names) for rule in (kosko, pseudo_inverse, spiking)], np.arange(CUES) % 12
    cues = flipped(known[asked], 0.3)
    report("12 letters of 40 × 40, 30% flipped", "  ".join(exact(m(cues), names[asked]) for m in memories))
    report("other letters that the spiking BAM accepts", answered(memories[-1](unknown)))
    return glyphs


def codes(glyphs):
    """Compares XOR-phase coding with plain phase coding, in which a neuron's activation alone shifts its spike."""

    def plain(pattern):
        return (np.arange(pattern.size) / pattern.size + ~pattern / 2) % 1

    print("Plain phase and XOR-phase coding of those letters, over 20 slices of the period")
    known, asked = glyphs[::3], np.arange(CUES) % 12
    cues, spreads, recalls = flipped(known[asked], 0.3), [], []
    for code in (plain, xor_phase):
        counts = np.array([np.histogram(code(glyph), 20, (0, 1))[0] for glyph in glyphs])
        spreads.append(f"{np.mean(counts.std(axis=1) / counts.mean(axis=1)):.3f}")
        phases = np.arange(known.shape[1]) / known.shape[1]
        stored, heard = (np.cos(2 * np.pi * (np.array([*map(code, p)]) - phases)) > 0 for p in (known, cues))
        recalls.append(exact((signs(heard) @ signs(stored).T).argmax(axis=1), asked))
    report("variation of the spikes in a slice", "  ".join(spreads))
    report("the right cell fires first, 30% flipped", "  ".join(recalls))


if __name__ == "__main__":
    capacity_and_noise()
    ten_thousand()
    beside_snntorch(256)
    beside_snntorch(4096)
    codes(pictures())
