"""A small neural network: two tanh layers, fitted by Adam with weight decay from a fixed seed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from revelation.arrays import Array
from revelation.propensities.target import Target

#: The first columns are the most promising, and only this many are used.
_INPUTS, _WIDTH = 24, 32
#: Rows in a step, passes over the rows, and the limits on the steps that those make.
_BATCH, _PASSES, _STEPS = 256, 40, (300, 1_500)
#: The first step size, which falls linearly to 0, and how fast Adam's two moments forget.
_RATE, _FORGET = 0.03, (0.1, 0.01)
#: The weight decay is this over the rows, as a fixed prior's pull is, up to a limit.
_PRIOR, _MOST_DECAY = 400.0, 0.5


@dataclass(frozen=True)
class Network:
    #: Each of shape (outputs, inputs + 1), with the intercepts last.
    layers: tuple[Array, ...]

    def __call__(self, matrix: Array) -> Array:
        """Shape (outputs, rows)."""
        return self.activations(matrix)[-1]

    def activations(self, matrix: Array) -> list[Array]:
        values = [matrix[:, :_INPUTS].T]
        for layer in self.layers:
            total = layer[:, :-1] @ values[-1] + layer[:, -1:]
            values.append(total if layer is self.layers[-1] else np.tanh(total))
        return values

    def times(self, factor: float) -> Network:
        return Network((*self.layers[:-1], factor * self.layers[-1]))


def train(matrix: Array, target: Target) -> Network:
    rng, sizes = np.random.default_rng(0), [min(matrix.shape[1], _INPUTS), _WIDTH, _WIDTH]
    shapes = zip([*sizes[1:], target.outputs], sizes, strict=True)
    network = Network(tuple(rng.normal(0, (n + 1) ** -0.5, (m, n + 1)) for m, n in shapes))
    means, squares = ([np.zeros_like(layer) for layer in network.layers] for _ in range(2))
    steps = int(np.clip(_PASSES * len(matrix) / _BATCH, *_STEPS))
    decay = min(_PRIOR / target.weight.sum(), _MOST_DECAY)
    matrix = np.ascontiguousarray(matrix[:, :_INPUTS])
    for step, rows in enumerate(rng.integers(len(matrix), size=(steps, _BATCH))):
        values = network.activations(matrix[rows])
        pull = target.take(rows).derivatives(values[-1])[0] / target.weight.mean()
        for at, layer in reversed(list(enumerate(network.layers))):
            gradient = np.column_stack([pull @ values[at].T, pull.sum(axis=1)])
            pull = (layer[:, :-1].T @ pull) * (1 - values[at] ** 2)
            means[at] += _FORGET[0] * (gradient - means[at])
            squares[at] += _FORGET[1] * (gradient**2 - squares[at])
            spread = np.sqrt(squares[at] / (1 - (1 - _FORGET[1]) ** (step + 1))) + 1e-6
            layer += _RATE * (1 - step / steps) * (means[at] / spread - decay * layer)
    return network
