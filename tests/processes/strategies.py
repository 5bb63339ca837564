"""Random processes, each with its matrix worked out apart from the package."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

import revelation as rv


class Case(NamedTuple):
    process: rv.Process
    target: dict
    population: list
    #: From (action, revealed pairs) to the record's probability under each reward vector.
    law: dict
    #: The target's mean reward under each reward vector.
    values: np.ndarray

    @property
    def matrix(self):
        return np.array(list(self.law.values()), float)


def shares(size, least=0):
    weights = st.lists(st.integers(least, 4), min_size=size, max_size=size).filter(any)
    return weights.map(lambda drawn: [Fraction(weight, sum(drawn)) for weight in drawn])


@st.composite
def cases(draw):
    """Random revelation that depends on the rewards, some unlogged actions, a random target."""
    size = draw(st.integers(2, 3))
    actions = range(size)
    vector = st.tuples(*[st.integers(-1, 2)] * size)
    vectors = draw(st.lists(vector, min_size=3, max_size=7, unique=True))
    sets = st.lists(st.frozensets(st.sampled_from(actions)), min_size=1, max_size=2, unique=True)

    def answer():
        options = draw(sets)
        return dict(zip(options, draw(shares(len(options), least=1)), strict=True))

    rule = {(a, reward): answer() for a in actions for reward in range(-1, 3)}
    logging, target = (dict(enumerate(draw(shares(size)))) for _ in range(2))
    law = {}
    for at, rewards in enumerate(vectors):
        for action in (a for a in actions if logging[a]):
            for revealed, chance in rule[action, rewards[action]].items():
                record = action, tuple((a, rewards[a]) for a in sorted(revealed))
                law.setdefault(record, [0] * len(vectors))[at] += logging[action] * chance
    process = rv.Process(actions, vectors, logging, lambda a, reward: rule[a, reward[a]])
    values = np.array(vectors) @ np.array(list(target.values()), float)
    return Case(process, target, draw(shares(len(vectors))), law, values)
