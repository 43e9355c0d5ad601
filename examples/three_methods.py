"""Walks through the three methods with the exported classes, and draws secos.png, bam.png and recurrence.png."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from kinestream import (
    Clip,
    SECoS,
    SpikingBAM,
    Trajectory,
    read_image,
    read_trajectories,
    read_video,
    recurrence_matrix,
    xor_phase,
)
from kinestream.vision.figures import Studio, kick, walk

STEPS = {"U": (0, 1), "L": (-1, 0), "R": (1, 0), "D": (0, -1), "N": (0, 0)}
SIDE = 40  # of a pattern, in neurons


def secos(path: Trajectory) -> Figure:
    """The network grows a node for each kind of step that it meets, and then labels a path."""

    def inputs(steps: np.ndarray) -> np.ndarray:
        larger = np.abs(steps).max(axis=1, keepdims=True)
        return (steps / np.where(larger > 0, larger, 1) + 1) / 2

    kinds = np.tile(np.arange(len(STEPS)), 10)
    lessons = np.array(list(STEPS.values()))[kinds] * np.random.default_rng(0).uniform(0.5, 2, (len(kinds), 1))
    network = SECoS().fit(inputs(lessons), np.eye(len(STEPS))[kinds])
    points = np.column_stack([path.x, path.y])
    points = points[np.isfinite(points).all(axis=1)]
    steps = np.diff(points, axis=0)
    answers = network.predict(inputs(steps)).argmax(axis=1)
    print(f"SECoS: {len(kinds)} steps grew {len(network)} nodes. The path is", *np.array(list(STEPS))[answers[:40]])

    figure = Figure(figsize=(9, 5), layout="constrained")
    space, plane = figure.subplots(1, 2)
    colors = {"cmap": "tab10", "clim": (-0.5, 9.5)}
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 200)] * 2), axis=-1)
    regions = network.predict(grid.reshape(-1, 2)).argmax(axis=1).reshape(200, 200)
    space.imshow(regions, origin="lower", extent=(0, 1, 0, 1), alpha=0.5, **colors)
    for node, output in zip(network.input_weights, network.output_weights, strict=True):
        space.text(
            *node, list(STEPS)[output.argmax()], ha="center", va="center", bbox={"boxstyle": "circle", "fc": "w"}
        )
    space.set(title="Each node answers for the steps nearest it", xlabel="scaled step in x", ylabel="scaled step in y")
    space.set(xlim=(-0.08, 1.08), ylim=(-0.08, 1.08))
    plane.quiver(*points[:-1].T, *steps.T, answers, angles="xy", scale_units="xy", scale=1, **colors)
    plane.update_datalim(points)
    plane.set(title="The path, in its labels' colors", xlabel="x", ylabel="y", aspect="equal")
    return figure


def letter(text: str) -> np.ndarray:
    page = np.zeros((SIDE, SIDE), np.uint8)
    return cv2.putText(page, text, (5, 34), cv2.FONT_HERSHEY_SIMPLEX, 1.4, 255, 4) > 127


def bam(picture: np.ndarray) -> Figure:
    """A picture becomes a volley of spikes. The memory recalls its partner from a noisy cue, and back from half."""
    memory = SpikingBAM()
    for x, y in ((picture, letter("1")), (letter("B"), letter("2")), (letter("C"), letter("3"))):
        memory.add(x, y)
    noisy = picture ^ (np.random.default_rng(0).random(picture.shape) < 0.2)
    half = np.where(np.arange(SIDE)[:, None] < SIDE // 2, letter("2"), np.nan)
    forward, backward, unknown = memory.forward(noisy), memory.backward(half), memory.forward(letter("X"))
    if not forward:
        raise SystemExit("The picture is too nearly blank to be recalled through noise")
    print(
        f"BAM: forward, {np.sum(forward[0].y != letter('1'))} neurons are wrong; "
        f"backward, {np.sum(backward[0].x != letter('B'))}. An X recalls {len(unknown)} pairs."
    )

    figure = Figure(figsize=(10, 6), layout="constrained")
    panels = figure.subplot_mosaic("SSSSS;abcde")
    row = picture[SIDE // 2]
    panels["S"].scatter(xor_phase(row), np.arange(SIDE), c=np.where(row, "r", "k"), marker="|")
    panels["S"].set(
        title="The middle row as XOR-phase spikes; active neurons are red", xlabel="period", ylabel="neuron"
    )
    shown = {"Stored": picture, "20% flipped": noisy, "recalls forward": forward[0].y}
    shown |= {"Half erased": half, "recalls backward": backward[0].x}
    for name, (title, pattern) in zip("abcde", shown.items(), strict=True):
        panels[name].imshow(np.nan_to_num(pattern.astype(float), nan=0.3), cmap="Greys")
        panels[name].set(title=title, xticks=[], yticks=[])
    return figure


def recurrence(clips: dict[str, Clip]) -> Figure:
    """From another side the frames differ, but which of them are alike hardly does."""
    figure, plots = Figure(figsize=(3.2 * len(clips), 6), layout="constrained"), {}
    for (name, clip), (top, bottom) in zip(clips.items(), figure.subplots(2, len(clips), squeeze=False).T, strict=True):
        frames = np.linspace(0, len(clip) - 1, 64).round().astype(int)  # so that plots of any length compare
        plots[name] = recurrence_matrix([clip.frames[at] for at in frames])
        top.imshow(clip.frames[len(clip) // 2])
        top.set(title=name, xticks=[], yticks=[])
        bottom.imshow(plots[name], origin="lower", extent=clip.t[[0, -1, 0, -1]], cmap="magma")
        bottom.set(xlabel="seconds", ylabel="seconds")
    first, *others = plots
    for name in others:
        alike = np.corrcoef(plots[first].ravel(), plots[name].ravel())[0, 1]
        print(f"Recurrence: the plots of {first} and {name} correlate by {alike:.2f}")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--path", type=Path, default=Path(__file__).with_name("walk.txt"), help="a table of x and y")
    parser.add_argument("--picture", type=Path, help="an image to store, in place of an A")
    parser.add_argument("--videos", type=Path, nargs="+", help="clips to compare with the first")
    arguments = parser.parse_args()

    picture = letter("A")
    if arguments.picture:
        gray = cv2.resize(read_image(arguments.picture), (SIDE, SIDE), interpolation=cv2.INTER_AREA).mean(axis=2)
        picture = gray < gray.mean()
    clips = {str(file): read_video(file) for file in arguments.videos or ()} or {
        "a kick": Studio(90).film([(kick, 1.3)]),
        "a kick from behind": Studio(215, seed=1).film([(kick, 1.3)]),
        "a walk": Studio(90).film([(walk, 2.4)]),
    }
    secos(read_trajectories(arguments.path)[0]).savefig("secos.png")
    bam(picture).savefig("bam.png")
    recurrence(clips).savefig("recurrence.png")


if __name__ == "__main__":
    main()
