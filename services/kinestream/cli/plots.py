"""The pictures that `--plot` draws: a labelled path, a recurrence plot and a confusion matrix."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from kinestream.arrays import Floats
from kinestream.paths.trajectory import Trajectory
from kinestream_schemas.movements import START
from kinestream_schemas.names import BACKGROUND
from kinestream_schemas.recognitions import Recognition

MAX_TEXTS = 150  # With more steps or labels than this, texts would overlap, so only color is used.
MAX_EVENT_TAGS = 12  # With more events than this, a legend replaces the tag on each.


def plot_labels(labelled: Sequence[tuple[Trajectory, Sequence[str]]], title: str, file: Path) -> None:
    """An arrow for each step, colored by its label, and a ring where a path starts or stays."""
    labels = np.concatenate([named for _, named in labelled])
    heads = np.concatenate([np.column_stack([path.x, path.y]) for path, _ in labelled])
    steps = np.diff(heads, axis=0, prepend=heads[:1])
    steps[labels == START] = 0
    still = np.count_nonzero(steps, axis=1) == 0

    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots()
    for name, color in zip(dict.fromkeys(labels.tolist()), cycle(colormaps["tab10"](range(10))), strict=False):
        arrows, rings = (labels == name) & ~still, (labels == name) & still
        (x, y), (dx, dy) = (heads - steps)[arrows].T, steps[arrows].T
        axes.quiver(x, y, dx, dy, color=color, angles="xy", scale_units="xy", scale=1, width=0.004)
        axes.scatter(heads[rings, 0], heads[rings, 1], s=110, facecolors="none", edgecolors=[color], linewidths=2)
        axes.plot([], [], color=color, linewidth=3, label=name)
        for i in np.flatnonzero(labels == name) if len(labels) <= MAX_TEXTS else ():
            # The text is to the left of the arrow, so that those of a step and its return do not overlap.
            left = np.array([0.7, 1.0] if still[i] else [-steps[i, 1], steps[i, 0]])
            offset = left / np.linalg.norm(left) * (16 if still[i] else 10)
            where = tuple(heads[i] - steps[i] / 2)
            axes.annotate(name, where, tuple(offset), textcoords="offset points", color=color, ha="center", va="center")
    axes.update_datalim(heads)
    axes.margins(0.15)
    axes.set(aspect="equal", adjustable="datalim", xlabel="x", ylabel="y")
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right upper")
    figure.savefig(file, dpi=120)


def plot_recurrence(t: Floats, distances: Floats, events: Sequence[Recognition], title: str, file: Path) -> None:
    """Dark where two frames are alike, with a square on the diagonal for each event."""
    figure = Figure(figsize=(8, 7), layout="constrained")
    axes = figure.subplots()
    mesh = axes.pcolormesh(
        t, t, distances, cmap="gray", vmin=0, vmax=np.percentile(distances, 99) or 1, rasterized=True
    )
    colors = dict(zip(sorted({event.label for event in events}), cycle(colormaps["tab10"](range(10))), strict=False))
    for event in events:
        side, color = event.end - event.start, colors[event.label]
        axes.add_patch(Rectangle((event.start, event.start), side, side, fill=False, edgecolor=color, linewidth=2.5))
        if len(events) <= MAX_EVENT_TAGS:
            text, tag = f"{event.label} {event.score:.2f}", {"facecolor": color, "edgecolor": "none", "pad": 2}
            axes.text(event.end, event.start, text, color="white", ha="right", va="bottom", bbox=tag, parse_math=False)
    if len(events) > MAX_EVENT_TAGS:
        handles = [Rectangle((0, 0), 1, 1, color=color) for color in colors.values()]
        for entry in figure.legend(handles, colors, loc="outside lower center", ncols=5).get_texts():
            entry.set_parse_math(False)
    axes.set(aspect="equal", xlabel="seconds", ylabel="seconds")
    axes.set_title(title, parse_math=False)
    figure.colorbar(mesh, label="distance between two frames", shrink=0.8)
    figure.savefig(file, dpi=120)


def plot_confusions(counts: Mapping[tuple[str, str], int], file: Path) -> None:
    """A row for each true label, shaded by the fraction of it that was predicted as each column's label."""
    labels = [*sorted({label for pair in counts for label in pair} - {BACKGROUND}), BACKGROUND]
    table = np.array([[counts.get((true, predicted), 0) for predicted in labels] for true in labels])
    fractions, side = table / np.maximum(table.sum(axis=1, keepdims=True), 1), min(3 + 0.4 * len(labels), 30)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(table) if len(labels) <= MAX_TEXTS else ():
        color = "white" if fractions[row, column] > 0.5 else "black"
        axes.text(column, row, str(table[row, column]), ha="center", va="center", color=color)
    names = [label[:30] for label in labels]
    axes.set_xticks(range(len(labels)), names, rotation=90, parse_math=False)
    axes.set_yticks(range(len(labels)), names, parse_math=False)
    axes.set(xlabel="heard", ylabel="true")
    figure.savefig(file, dpi=120)


def picture_file(plot: Path, source: Path, what: str) -> Path:
    """The file to draw in. If `plot` is a folder, the picture is named after its source."""
    return plot / f"{source.resolve().stem}.{what}.png" if plot.is_dir() else plot
