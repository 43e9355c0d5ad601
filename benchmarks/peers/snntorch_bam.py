"""The BAM's network in snnTorch, on a clock: snntorch_bam FILE. Prints seconds for each recall, alone and in a batch.

A period is 100 steps of 1 ms. In the first the cue's spikes arrive, and in the second the pair cells charge and fire.
"""

import json
import sys

import numpy as np
import snntorch
import torch
from measuring import seconds

from kinestream import xor_phase
from kinestream.stages.associator.bam_layer import TUNING

STEPS, LEAK = 100, float(np.exp(-1 / 50))
XS, YS, CUES, WANTED = np.load(sys.argv[1]).values()
NEURONS = XS.shape[1]
PHASES = np.arange(NEURONS) / NEURONS

torch.set_num_threads(1)
torch.set_grad_enabled(False)


def signs(times):
    return torch.tensor(np.sign(np.cos(2 * np.pi * (times - PHASES))), dtype=torch.float32)


SYNAPSES, OUTPUTS = signs(np.array([*map(xor_phase, XS)])).T.contiguous(), torch.tensor(2.0 * YS - 1).float()
LISTENING = snntorch.Leaky(LEAK, threshold=1e9)
FIRING = snntorch.Leaky(LEAK, threshold=TUNING.z_threshold * NEURONS**0.5)


def recall(cues):
    times = np.array([*map(xor_phase, cues)])
    due, polarity = torch.tensor((times * STEPS).astype(int)), signs(times)
    potential = torch.zeros(len(cues), len(XS))
    for step in range(STEPS):
        _, potential = LISTENING((polarity * (due == step)) @ SYNAPSES * LEAK ** (step + 1 - STEPS), potential)
    drive, charge, driven = (1 - LEAK) * potential, torch.zeros_like(potential), torch.zeros_like(potential)
    for _ in range(STEPS):
        spikes, charge = FIRING(drive, charge)
        driven += spikes
    return (driven @ OUTPUTS > 0).numpy()


assert (recall(CUES) == WANTED).all()
alone = seconds(lambda: [recall(cue[None]) for cue in CUES[:50]]) / 50
print(json.dumps([alone, seconds(lambda: recall(CUES)) / len(CUES)]))
