"""Averages and their variances against NumPy's, for rows, counts and clusters."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from revelation.tables.moments import Extent, Moments

SEEDS = st.integers(0, 1_000)


@given(SEEDS)
def test_parts_add_up_to_the_variance_of_a_ratio(seed):
    random = np.random.default_rng(seed)
    (x, y), count = 1 + random.random((2, 40)), random.integers(1, 5, 40)
    halves = [
        Moments.of((x[at], (y[at], 2.0), Extent.of(x[at])), 1.0 * count[at], None, [number])
        for number, at in enumerate([slice(15), slice(15, 40)])
    ]
    top, (bottom, two), extent = (halves[0] + halves[1]).averaged()
    x, y = np.repeat(x, count), np.repeat(y, count)
    ratio = x.mean() / y.mean()
    assert (top / bottom * two).value == pytest.approx(2 * ratio)
    assert (top / bottom).variance == pytest.approx(np.var((x - ratio * y) / y.mean()) / len(x))
    assert extent == Extent(x.min(), x.max())


@given(SEEDS, st.booleans())
def test_a_cluster_is_one_unit_or_as_many_as_its_copies(seed, copies):
    random, cluster = np.random.default_rng(seed), np.repeat(np.arange(10), 3)
    x, times = random.random(30), random.integers(1, 4, 10)
    mean = Moments.of(x, 1.0 * times[cluster], cluster, copies=copies).averaged()
    deviations = np.bincount(cluster, x - np.average(x, weights=times[cluster]))
    squares = times @ deviations**2 if copies else times**2 @ deviations**2
    assert mean.variance == pytest.approx(squares / (3 * times.sum()) ** 2)


def test_sketches_give_the_covariance_of_terms_that_were_summed_apart():
    """In sorted rows, so that signs which repeated from block to block would cancel."""
    x = np.sort(np.random.default_rng(0).normal(size=40_000))

    def error(term):
        blocks = enumerate(np.split(term, 4))
        first, *rest = (Moments.of(rows, np.ones(len(rows)), None, [at]) for at, rows in blocks)
        return sum(rest, first).averaged().error

    difference = error(x) - error(np.minimum(x, 2))
    assert difference @ difference == pytest.approx(np.var(x - np.minimum(x, 2)) / len(x), rel=0.15)
    assert error(x) @ error(x) == pytest.approx(x.var() / len(x), rel=0.15)
