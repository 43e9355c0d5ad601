import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kinestream import xor_phase
from kinestream.paths.rejection_features import REJECTION_NEURONS
from kinestream.spiking.coding import pack, spike_signs
from kinestream.spiking.neurons import firing_delays
from kinestream.stages.classifier.layers import DenseLayer, Exemplars
from kinestream_schemas import Candidate
from tests.support.drawings import rng
from tests.support.neurons import simulate


@given(st.binary(min_size=1, max_size=32))
def test_the_wire_decoder_gives_the_coded_spike_times(pattern):
    activations = np.unpackbits(np.frombuffer(pattern, dtype=np.uint8)).astype(bool)
    sent = Candidate(start=0, end=1, volley=pack(activations).tobytes())
    received = Candidate.model_validate_json(sent.model_dump_json())
    np.testing.assert_allclose(received.spike_times(period=0.2), xor_phase(activations, period=0.2))


def test_a_solid_block_still_spreads_its_spikes_over_the_period():
    # Plain phase coding would put all of these spikes in one half of the period.
    counts, _ = np.histogram(xor_phase(np.arange(1024) < 512), bins=8, range=(0, 1))
    assert counts.tolist() == [128] * 8


def test_the_event_driven_neuron_agrees_with_a_clock_driven_one():
    random = rng()
    weights, bias, pattern = random.normal(0, 0.1, (64, 40)), random.normal(0.5, 0.1, 40), random.random(64) < 0.3
    potentials = DenseLayer(weights, bias).potentials(pack(pattern[None]))[0]
    delays = firing_delays(potentials, threshold=0.7)

    simulated_potentials, simulated_delays = simulate(xor_phase(pattern), weights, bias, threshold=0.7)
    np.testing.assert_allclose(potentials, simulated_potentials, atol=1e-4)
    np.testing.assert_allclose(delays, simulated_delays, atol=0.01)
    assert 5 < np.isfinite(delays).sum() < 35


def test_potentials_are_the_same_to_the_bit_in_any_batch():
    random = rng()
    layer = DenseLayer(random.normal(0, 0.01, (1472, 17)), random.normal(size=17))
    volleys = random.integers(256, size=(50, 184), dtype=np.uint8)
    assert np.array_equal(layer.potentials(volleys), [layer.potentials(row[None])[0] for row in volleys])


@given(st.integers(REJECTION_NEURONS // 8 + 1, 40))
def test_an_exemplar_s_similarity_is_the_mean_product_of_the_shape_neurons_signs(size):
    stored, heard = rng().integers(256, size=(2, 7, size), dtype=np.uint8)
    signs = [spike_signs(volleys)[:, :-REJECTION_NEURONS].astype(float) for volleys in (heard, stored)]
    np.testing.assert_allclose(
        Exemplars(stored).similarities(heard), signs[0] @ signs[1].T / signs[0].shape[1], atol=1e-12
    )
