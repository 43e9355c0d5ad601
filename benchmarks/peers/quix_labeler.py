"""A labeler in Quix Streams, whose steps get one record at a time: quix_labeler KERNEL FOLDER"""

import sys

from peers.kernels import KERNELS
from peers.quix import run
from peers.settings import GATHERING

KERNEL = KERNELS[sys.argv[1]]


def step(state, stream, value):
    last, reading = KERNEL.follow(state.get("last"), stream, value)
    state.set("last", last)
    return KERNEL.label([reading])[0]


run(step, "movements", sys.argv[2], GATHERING)
