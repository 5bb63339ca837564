"""Folds for cross-fitting, which depend neither on the order of rows nor on equal rows' counts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.bandit_log import BanditLog


@dataclass(frozen=True)
class Folds:
    """Equal rows are merged, and their customers are dealt out at random. A cluster stays whole."""

    #: One row of each kind, in order of their values; and each row's kind.
    first: Array
    kind: Array
    #: Customers of each kind, in all and in each fold.
    total: Array
    dealt: Array

    @classmethod
    def of(cls, log: BanditLog, folds: int, seed: int) -> Folds:
        keys = [*log.features, *log.contents]
        keys += [] if log.cluster is None else [log.cluster]
        rows = pl.DataFrame({str(at): key for at, key in enumerate(keys)})
        order = rows.select(pl.arg_sort_by(rows.columns)).to_series().to_numpy().astype(np.intp)
        changes = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
        new = rows[order].select(changes).to_series().to_numpy()
        kind = np.empty(len(log), np.intp)
        kind[order] = np.cumsum(new) - 1
        first, total, random = order[new], np.bincount(kind, log.count), np.random.default_rng(seed)
        if log.cluster is not None:
            fold = random.permutation(log.cluster.max() + 1)[log.cluster[first]] % folds
        elif total.max() == 1:
            fold = random.integers(folds, size=len(total))
        else:
            dealt = random.multinomial(total.astype(int), [1 / folds] * folds).T
            return cls(first, kind, total, dealt)
        return cls(first, kind, total, (fold == np.arange(folds)[:, None]) * total)

    def sample(self, most: int, without: int | None = None) -> tuple[Array, Array]:
        """At most so many rows, evenly spread over the kinds outside one fold, and their counts."""
        count = self.total if without is None else self.total - self.dealt[without]
        kept = np.flatnonzero(count > 0)
        if len(kept) > most:
            kept = kept[np.linspace(0, len(kept) - 1, most).astype(int)]
        return self.first[kept], count[kept].astype(float)

    def __iter__(self) -> Iterator[tuple[int, Array, Array]]:
        """Each fold, the rows with customers in it, and the share of each row that those are."""
        for fold, here in enumerate(self.dealt):
            # A row that stands for nobody still needs a prediction, so the first fold takes it.
            taken = (here > 0) | (self.total == 0) & (fold == 0)
            if len(rows := np.flatnonzero(taken[self.kind])):
                count, total = here[self.kind[rows]], self.total[self.kind[rows]]
                yield fold, rows, np.divide(count, total, out=np.ones(len(rows)), where=total > 0)


def fitted(model: Any, matrix: Array, target: Array, weight: Array, seed: int) -> Any:
    """A fitted, seeded copy of any scikit-learn model, whether or not it takes sample weights."""
    from sklearn.base import clone, is_classifier
    from sklearn.dummy import DummyClassifier
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if not hasattr(model, "get_params") or isinstance(model, type):
        raise InputError(f"Expected a scikit-learn estimator, such as Ridge(), not {model!r}.")
    if is_classifier(model) and (target == target[0]).all():
        model = DummyClassifier()
    model = clone(model)
    unseeded = [
        k for k, v in model.get_params().items() if k.endswith("random_state") and v is None
    ]
    model.set_params(**dict.fromkeys(unseeded, seed))
    name, last = model.steps[-1] if isinstance(model, Pipeline) else ("", model)
    try:
        if (weight == 1).all():
            return model.fit(matrix, target)
        if has_fit_parameter(last, "sample_weight"):
            return model.fit(matrix, target, **{f"{name}__" * bool(name) + "sample_weight": weight})
        rows = np.random.default_rng(seed).choice(len(weight), len(weight), p=weight / weight.sum())
        return model.fit(matrix[rows], target[rows])
    except ValueError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{type(last).__name__} could not be fitted: {cause}") from error
