"""The encoding of the features, and the logging policy, as parts of the saved document."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.propensities.price_classes import Anchor, Classes
from revelation.propensities.price_rules import Regression
from revelation.propensities.prices import Comparable, PriceLogging
from revelation.propensities.segments import Segments
from revelation.tables.encoding import Column, Encoding, Indicator, LevelMean, Numeric
from revelation.tables.table import plain_levels


@dataclass(frozen=True)
class Trees:
    """Boosted regression trees as plain arrays, so that no library's version matters.

    Each tree has a line a node: column, threshold, left, right, value. A leaf's left is 0.
    """

    baseline: float
    trees: list[Array]

    @classmethod
    def of(cls, fitted: Any) -> Trees:
        """From scikit-learn's histogram boosting, which has no public way to its nodes."""
        if isinstance(fitted, Trees):
            return fitted
        fields = "feature_idx", "num_threshold", "left", "right", "value"
        trees = [np.column_stack([tree.nodes[f] for f in fields]) for [tree] in fitted._predictors]
        return cls(fitted._baseline_prediction.item(), trees)

    def predict(self, matrix: Array) -> Array:
        total, rows = np.full(len(matrix), self.baseline), np.arange(len(matrix))
        for tree in self.trees:
            (column, left, right), node = tree[:, [0, 2, 3]].T.astype(int), np.zeros_like(rows)
            for _ in tree:
                if not left[node].any():
                    break
                child = np.where(
                    matrix[rows, column[node]] <= tree[node, 1], left[node], right[node]
                )
                node = np.where(left[node] > 0, child, node)
            total += tree[node, 4]
        return total


def dump_encoding(encoding: Encoding) -> list[dict[str, Any]]:
    return [{"feature": column.feature, **_dump_column(column)} for column in encoding.columns]


def restore_encoding(saved: list[dict[str, Any]]) -> Encoding:
    return Encoding(tuple(map(_restore_column, saved)))


def dump(support: PriceLogging) -> dict[str, Any]:
    comparable = support.comparable
    anchor, classes, usual = comparable.anchor, comparable.classes, comparable.usual
    trees = Trees.of(usual.trees) if usual and usual.trees is not None else None
    return {
        "anchor": {
            "feature": anchor.feature,
            "ratio": anchor.ratio,
            "sign": anchor.sign,
            "shift": anchor.shift,
            "tick": anchor.tick,
        },
        "classes": {
            "least": classes.least,
            "most": classes.most,
            "centre": classes.centre,
            "atom": classes.atom,
        },
        "encoding": dump_encoding(comparable.encoding),
        "slopes": usual and usual.slopes,
        "boosting": trees and {"baseline": trees.baseline, "trees": trees.trees},
        "splits": comparable.tree.splits,
        "chances": support.chances,
        "exact": support.exact,
        "fixed": support.fixed,
        "window": support.window,
    }


def restore(saved: dict[str, Any]) -> PriceLogging:
    anchor, classes, boosting = saved["anchor"], saved["classes"], saved["boosting"]
    trees = boosting and Trees(boosting["baseline"], boosting["trees"])
    comparable = Comparable(
        anchor=Anchor(*(anchor[key] for key in ("feature", "ratio", "sign", "shift", "tick"))),
        classes=Classes(*(classes[key] for key in ("least", "most", "centre", "atom"))),
        encoding=restore_encoding(saved["encoding"]),
        usual=None if saved["slopes"] is None else Regression(saved["slopes"], trees),
        tree=Segments(tuple(map(tuple, saved["splits"]))),
    )
    return PriceLogging(
        comparable, saved["chances"], saved["exact"], saved["fixed"], saved["window"]
    )


def _dump_column(column: Column) -> dict[str, Any]:
    if isinstance(column, Numeric):
        curve = {"knots": column.knots, "scores": column.scores, "curved": column.curved}
        return {"kind": "numeric", **curve}
    if isinstance(column, Indicator):
        return {"kind": "indicator", "level": column.level, "share": column.share}
    means = np.array(list(column.means.values()))
    return {"kind": "level_mean", "levels": list(column.means), "means": means}


def _restore_column(saved: dict[str, Any]) -> Column:
    feature = saved["feature"]
    if saved["kind"] == "numeric":
        return Numeric(feature, saved["knots"], saved["scores"], saved["curved"])
    if saved["kind"] == "indicator":
        return Indicator(feature, _levels([saved["level"]])[0], saved["share"])
    means = zip(_levels(saved["levels"]), saved["means"].tolist(), strict=True)
    return LevelMean(feature, dict(means))


def _levels(saved: list[str | None]) -> list[Any]:
    """A file may hold them in any spelling."""
    return plain_levels(pl.Series(saved, dtype=pl.String)).to_list()
