"""Folds for cross-fitting, which depend neither on the order of rows nor on equal rows' counts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.log import Log
from revelation.logs.rewards import Rewards
from revelation.logs.sample import Sample
from revelation.tables.encoding import Encoding, Extend

MAX_TRAINING_ROWS = 200_000


@dataclass(frozen=True)
class Folds:
    """The customers of each distinct row are dealt out at random. A cluster stays whole."""

    sample: Sample[Rewards]
    encoding: Encoding
    #: The share of each sampled row's customers in each fold: (fold, row).
    shares: Array
    #: The sampled rows' hashes in order, and the row of each.
    hashes: Array
    order: Array
    seed: int

    @classmethod
    def of(cls, log: Log[Any, Rewards], folds: int, seed: int) -> Folds:
        sample = Sample.of(log.parts, MAX_TRAINING_ROWS)
        rows, hashes = sample.rows, sample.rows.keys().hash_rows().to_numpy()
        random, count = np.random.default_rng(seed), rows.count.astype(int)
        if rows.unit is not None:
            shares = _hashed(rows.unit, folds, seed)
        elif count.max() == 1:
            shares = random.integers(folds, size=len(rows)) == np.arange(folds)[:, None]
        else:
            shares = random.multinomial(count, [1 / folds] * folds).T / count
        order = np.argsort(hashes)
        return cls(sample, _encoding(sample, None), shares, hashes[order], order, seed)

    def extended(self, extend: Extend) -> Folds:
        """The same folds, whose encoding also has the columns that `extend` adds."""
        return replace(self, encoding=_encoding(self.sample, extend))

    def __len__(self) -> int:
        return len(self.shares)

    def training(self, fold: int) -> Rewards:
        """The sampled rows, with the counts that they have outside one fold."""
        return replace(self.sample.rows, count=self.sample.weight * (1 - self.shares[fold]))

    def held_out(self, batch: Rewards) -> Iterator[tuple[int, Array, Array]]:
        """Each fold, the batch's rows with customers in it, and the share of each that those are.

        No model has seen a row that missed the sample, so any fold serves it.
        """
        if batch.unit is not None:
            shares = _hashed(batch.unit, len(self), self.seed)
        else:
            hashes = batch.keys().hash_rows().to_numpy()
            at = np.minimum(np.searchsorted(self.hashes, hashes), len(self.hashes) - 1)
            sampled = self.shares[:, self.order[at]]
            shares = np.where(self.hashes[at] == hashes, sampled, _hashed(hashes, len(self), 0))
        for fold, share in enumerate(shares):
            if len(rows := np.flatnonzero(share)):
                yield fold, rows, share[rows].astype(float)


def _encoding(sample: Sample[Rewards], extend: Extend | None) -> Encoding:
    few = sample.thinned(20_000)
    action = few.rows.action.astype(float) if isinstance(few.rows.owner, slice) else None
    return Encoding.learn(few.features, few.weight, action, extend)


def _hashed(keys: Array, folds: int, seed: int) -> Array:
    return (pl.Series(keys).hash(seed) % folds).to_numpy() == np.arange(folds)[:, None]


def fitted(
    model: Any, matrix: Array, target: Array, count: Array, seed: int, weight: Array | float = 1.0
) -> Any:
    """A fitted, seeded copy of any scikit-learn model, whether or not it takes sample weights.

    Each row is repeated `count` times, as far as the limit on training rows allows: a tree's
    `min_samples_leaf` counts rows, whatever their weights.
    """
    from sklearn.base import clone, is_classifier
    from sklearn.dummy import DummyClassifier
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if not hasattr(model, "get_params") or isinstance(model, type):
        raise InputError(f"Expected a scikit-learn estimator, such as Ridge(), not {model!r}.")
    copies = np.maximum(np.round(count * min(MAX_TRAINING_ROWS / count.sum(), 1)), 1).astype(int)
    matrix, target, weight = (
        np.repeat(column, copies, axis=0) for column in (matrix, target, weight * count / copies)
    )
    if is_classifier(model) and (target == target[0]).all():
        model = DummyClassifier()
    model = clone(model)
    unseeded = [
        k for k, v in model.get_params().items() if k.endswith("random_state") and v is None
    ]
    model.set_params(**dict.fromkeys(unseeded, seed))
    name, last = model.steps[-1] if isinstance(model, Pipeline) else ("", model)
    try:
        if np.allclose(weight, 1):
            return model.fit(matrix, target)
        if has_fit_parameter(last, "sample_weight"):
            return model.fit(matrix, target, **{f"{name}__" * bool(name) + "sample_weight": weight})
        rows = np.random.default_rng(seed).choice(len(weight), len(weight), p=weight / weight.sum())
        return model.fit(matrix[rows], target[rows])
    except ValueError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{type(last).__name__} could not be fitted: {cause}") from error
