"""The Simple Evolving Connectionist System (SECoS) of Watts and Kasabov.

It is a nearest-prototype network that learns online, and adds a prototype wherever it is wrong or has none near.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from kinestream.arrays import Floats
from kinestream.errors import InputError


class SECoS:
    """A network that grows its own hidden layer, in one pass over its examples.

    A node holds an input vector w and an output vector v, both within 0..1. Its activation A is 1 minus
    its distance to the input, scaled to 0..1, and only the most active node answers, with clip(A·v).

    >>> network = SECoS().fit([[0, 0], [1, 1], [0.98, 1]], [[1, 0], [0, 1], [0, 1]])
    >>> len(network)
    2
    >>> network.predict([[0.1, 0.1]]).round(2)
    array([[0.9, 0. ]])
    """

    def __init__(
        self,
        sensitivity: float = 0.9,
        error_threshold: float = 0.1,
        learning_rate: float = 0.5,
        aggregation_radius: float = 0.2,
    ) -> None:
        self.sensitivity = sensitivity
        self.error_threshold = error_threshold
        self.learning_rate = learning_rate
        self.aggregation_radius = aggregation_radius
        self.input_weights: Floats = np.empty((0, 0))  # (nodes, inputs)
        self.output_weights: Floats = np.empty((0, 0))  # (nodes, outputs)

    def __len__(self) -> int:
        return len(self.input_weights)

    def fit(self, inputs: ArrayLike, targets: ArrayLike) -> Self:
        """Learns each row in turn, then aggregates. May be called again with more rows."""
        for row, target in zip(np.asarray(inputs), np.asarray(targets), strict=True):
            self.learn(row, target)
        self.aggregate()
        return self

    def learn(self, row: ArrayLike, target: ArrayLike) -> None:
        """Adds a node if no node is near or the answer is wrong. Otherwise moves the winner toward it."""
        x, wanted = np.array(row, dtype=np.float64), np.array(target, dtype=np.float64)
        if not len(self):
            self.input_weights, self.output_weights = x[None], wanted[None]
            return
        activations = self.activations(x[None])[0]
        winner = activations.argmax()
        error = wanted - np.clip(activations[winner] * self.output_weights[winner], 0, 1)
        if activations[winner] < self.sensitivity or np.abs(error).max() > self.error_threshold:
            self.input_weights = np.vstack([self.input_weights, x])
            self.output_weights = np.vstack([self.output_weights, wanted])
        else:
            self.input_weights[winner] += self.learning_rate * (x - self.input_weights[winner])
            self.output_weights[winner] += self.learning_rate * activations[winner] * error

    def aggregate(self) -> None:
        """Replaces each group of nodes whose input and output weights are both close by their mean."""
        w, v = self.input_weights, self.output_weights
        groups, left = [], np.arange(len(self))
        while len(left):
            apart = np.maximum(_distances(w[left[:1]], w[left]), _distances(v[left[:1]], v[left]))[0]
            # With many outputs two different one-hot vectors are close, yet must never be averaged.
            close = (apart <= self.aggregation_radius) & (v[left].argmax(axis=1) == v[left[0]].argmax())
            groups.append(left[close])
            left = left[~close]
        self.input_weights = np.array([w[group].mean(axis=0) for group in groups])
        self.output_weights = np.array([v[group].mean(axis=0) for group in groups])

    def activations(self, inputs: ArrayLike) -> Floats:
        """(rows, nodes): each node's activation for each row of inputs."""
        if not len(self):
            raise InputError("this SECoS has learned nothing yet; call fit or learn first")
        return 1 - _distances(np.asarray(inputs, dtype=np.float64), self.input_weights)

    def predict(self, inputs: ArrayLike) -> Floats:
        """(rows, outputs): the answer of the most active node to each row of inputs."""
        activations = self.activations(inputs)
        answers = activations.max(axis=1, keepdims=True) * self.output_weights[activations.argmax(axis=1)]
        clipped: Floats = np.clip(answers, 0, 1)
        return clipped


def _distances(rows: Floats, nodes: Floats) -> Floats:
    """(rows, nodes): Euclidean distances, scaled so that the unit cube's diagonal is 1."""
    squared = sum((row - node[:, None]) ** 2 for row, node in zip(rows.T, nodes.T, strict=True))
    distances: Floats = np.sqrt(np.asarray(squared) / rows.shape[1]).T
    return distances
