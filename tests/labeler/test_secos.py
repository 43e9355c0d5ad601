import numpy as np
import pytest

from kinestream import KinestreamError, SECoS
from kinestream.stages.labeler.steps import StepNetwork


def learned(*rows):
    network = SECoS()
    for row, target in rows:
        network.learn(row, target)
    return network


def test_a_distant_input_adds_a_node():
    assert len(learned(([0.0], [1]), ([0.2], [1]))) == 2


def test_a_wrong_answer_adds_a_node():
    assert len(learned(([0.0], [1, 0]), ([0.01], [0, 1]))) == 2


def test_a_near_input_moves_the_winner():
    network = learned(([0.0], [0.5]), ([0.08], [0.5]))
    # A = 0.92 and the answer is 0.46, so w = 0 + ½·0.08 and v = 0.5 + ½·0.92·0.04.
    np.testing.assert_allclose(network.input_weights, [[0.04]])
    np.testing.assert_allclose(network.output_weights, [[0.5184]])


def test_aggregation_merges_only_nodes_that_are_close_on_both_sides():
    network = learned(([0.0], [1, 0]), ([0.15], [1, 0]), ([0.05], [0, 1]), ([0.9], [1, 0]))
    network.aggregate()
    np.testing.assert_allclose(network.input_weights, [[0.075], [0.05], [0.9]])


def test_aggregation_keeps_labels_apart_among_many():
    assert len(SECoS().fit([[0.0], [0.15]], np.eye(64)[:2])) == 2


def test_the_default_table_grows_five_nodes():
    assert len(StepNetwork().secos) == 5


def test_an_untaught_network_says_so():
    with pytest.raises(KinestreamError, match="learned nothing"):
        SECoS().predict([[0.0]])
