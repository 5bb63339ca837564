"""A short simulation-based calibration; `benchmarks.calibration` runs the full one."""

import pytest

from benchmarks.calibration import summary


@pytest.mark.parametrize(
    ("family", "rows", "runs", "inference"),
    [("plain", 1_000, 80, "laplace"), ("stepped", 1_000, 80, "laplace"), ("plain", 30, 20, "nuts")],
)
def test_the_truth_falls_uniformly_among_the_draws(family, rows, runs, inference):
    found = summary(family, rows, runs, inference)
    assert found["refused"] <= runs / 20
    assert found["uniformity p"] > 0.002
    # Where nobody buys, or everybody, linearised draws miss: docs/benchmarks.md has the rates.
    assert found["the same, with both outcomes"] > 0.95 - 3 * (0.95 * 0.05 / runs) ** 0.5
