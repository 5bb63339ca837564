"""What a demand family sees: standardised customers, and prices on a grid of knots."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import jax
import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.demand.grid import Prices, grid_of, knots_of
from revelation.demand.splits import Split, splits
from revelation.logs.offers import Offers
from revelation.logs.prices import distinct, up
from revelation.logs.sample import Sample
from revelation.propensities.prices import PriceLogging
from revelation.propensities.reference import Reference
from revelation.tables.encoding import (
    Encoding,
    Extend,
    Indicator,
    midranks,
    standardised,
)

#: How many columns get curves, products and effects on the slope. The rest act linearly.
MAIN_COLUMNS = 8
#: A curve is a sum of Gaussian bumps, half an sd of the feature apart and wide enough to overlap.
_BUMPS, _SHARPNESS = np.linspace(-2.25, 2.25, 10), 1.4
#: Bumps this many sds apart are correlated by 1/e, so broad shapes are likelier than wiggles.
_REACH = 2
#: How many principal curves are kept, and the standardised values at which they are tabled.
#: A saved fit holds that table, and JAX reads it while tracing, which SciPy's splines cannot serve.
_SHAPES, _VALUES = 6, np.linspace(-4.0, 4.0, 1025)
#: The screening's ridge penalty, in rows. It only has to keep collinear columns apart.
_PENALTY = 10
#: The variance of a level that half the customers have.
_COMMON_LEVEL = 0.25
#: Scaled prices are cut off here, so that none overflows a family's arithmetic.
_FARTHEST = 1e6
#: A row's least weight in the scaling, beside the heaviest, so that none lies a million sds out.
_LIGHTEST = 1e-6
#: The tents in the price that the search for splits allows for.
_TENTS = 8


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Customers:
    """Each term is centred, and has a line a customer."""

    #: Every encoded column.
    linear: Array
    #: For each curved column, its shapes at evenly spaced values: (column, value, shape).
    shapes: Array
    product_means: Array
    #: For each column, the number of the feature that it encodes.
    linear_groups: tuple[int, ...] = field(metadata={"static": True})
    #: The main columns come first, and among them the curved ones.
    main_count: int = field(metadata={"static": True})

    @property
    def main(self) -> Array:
        """The columns that say most about the outcome."""
        return self.linear[..., : self.main_count]

    @property
    def products(self) -> Array:
        """Of each pair of main columns."""
        return _products(self.main) - self.product_means

    @property
    def curves(self) -> Array:
        """Smooth shapes of the main numeric columns."""
        columns = len(self.shapes)
        at = (self.linear[..., :columns] - _VALUES[0]) / (_VALUES[1] - _VALUES[0])
        xp = at.__array_namespace__()
        nearest = xp.clip(xp.round(at).astype(int), 0, len(_VALUES) - 1)
        curves = xp.asarray(self.shapes)[np.arange(columns), nearest]
        return curves.reshape(*self.linear.shape[:-1], columns * _SHAPES)

    @property
    def curve_groups(self) -> tuple[int, ...]:
        return tuple(column for column in range(len(self.shapes)) for _ in range(_SHAPES))


@dataclass(frozen=True)
class Design:
    """Learned from the sample, and applied to any rows."""

    encoding: Encoding
    #: Everything about the customers except their rows.
    template: Customers
    knots: Array
    grid: Prices
    #: Every distinct interval end, to give an exactly seen value a width.
    ends: Array
    #: Each adds a column after the encoding's.
    splits: tuple[Split, ...] = ()
    #: The column of which prices were set as multiples, and its median, for rows that lack it.
    #: The knots, the grid and the ends are then multiples too.
    reference: tuple[str, float] | None = None

    @classmethod
    def for_log(cls, sample: Sample[Offers], logging: PriceLogging, design_effect: float) -> Design:
        """With the features that the logging policy allows and adds, and on its scale of prices."""
        rows, reference = replace(sample.rows, features=logging.usable(sample.features)), None
        if (found := logging.reference).feature and found.ratio:
            listed = sample.features[found.feature]
            reference = found.feature, float(np.median(listed.filter(listed > 0).to_numpy()))
            rows = _as_multiples(rows, found, reference)
        design = cls.learn(rows, sample.weight / design_effect, logging.summary)
        return replace(design, reference=reference)

    @classmethod
    def learn(cls, sample: Offers, weight: Array, extend: Extend | None = None) -> Design:
        ends, row = sample.ends
        weight = np.maximum(weight, _LIGHTEST * weight.max())
        values, mass, place = distinct(ends, weight[row])
        single = len(ends) == len(sample) and not sample.exact.any()
        encoding = Encoding.learn(sample.features, weight, ends if single else None, extend)
        matrix = encoding.matrix(sample.features, len(sample))
        rank = midranks(mass)[place]
        # At each finite end: whether the valuation is above it, and the rank of its price. A
        # valuation that was seen exactly has its own rank as the outcome, at a middling price.
        outcome = np.where(sample.exact[row], rank, ends == sample.lower[row])
        price = np.where(sample.exact[row], 0.5, rank)
        main = _screened(matrix, weight, row, outcome, price)
        curved = [j for j in main if getattr(encoding.columns[j], "curved", False)]
        order = list(dict.fromkeys([*curved, *main, *range(matrix.shape[1])]))
        encoding = Encoding(tuple(encoding.columns[j] for j in order), extend)
        matrix = matrix[:, order]
        kinds = [(c.feature, type(c) is Indicator) for c in encoding.columns]
        shapes = [_shapes(matrix[:, j], weight) for j in range(len(curved))]
        template = Customers(
            linear=matrix[:0],
            shapes=np.array(shapes).reshape(-1, len(_VALUES), _SHAPES),
            product_means=np.average(_products(matrix[:, : len(main)]), axis=0, weights=weight),
            linear_groups=tuple(map(list(dict.fromkeys(kinds)).index, kinds)),
            main_count=len(main),
        )
        found = _splits(replace(template, linear=matrix[row]), weight[row], outcome, price)
        groups = template.linear_groups
        groups += tuple(range(len(set(groups)), len(set(groups)) + len(found)))
        template = replace(template, linear_groups=groups)
        if sample.exact.any() or len(values) == 1:
            values, mass = _one_further(values), np.append(mass, 0.0)
        knots = knots_of(values, mass)
        return cls(encoding, template, knots, grid_of(knots, values, mass), values, found)

    def with_ends(self, sample: Offers, logging: PriceLogging) -> Design:
        """With the `ends` of the rows that it was learned from, since a saved fit has none."""
        if self.reference:
            sample = _as_multiples(sample, logging.reference, self.reference)
        ends = sample.ends[0]
        values = distinct(ends, np.ones(len(ends)))[0]
        further = sample.exact.any() or len(values) == 1
        return replace(self, ends=_one_further(values) if further else values)

    def customers(self, features: pl.DataFrame, rows: int) -> Customers:
        matrix = self.encoding.matrix(features, rows)
        marks = [split(matrix) for split in self.splits]
        return replace(self.template, linear=np.column_stack([matrix, *marks]) if marks else matrix)

    def scaled(self, price: Array) -> Array:
        return (price - self.knots[0]) / (self.knots[-1] - self.knots[0])

    def unit(self, features: pl.DataFrame) -> Array | float:
        """What each customer's price is divided by, before anything else here sees it."""
        return _unit(features, *self.reference) if self.reference else 1.0

    def prices(self, price: Array) -> Prices:
        """Of prices over their `unit`. An infinite one marks an open end, and becomes harmless."""
        finite = np.where(np.isfinite(price), price, self.knots[0])
        return replace(self.grid, scaled=np.clip(self.scaled(finite), -_FARTHEST, _FARTHEST))

    def widened(self, lower: Array, upper: Array) -> Array:
        """The upper ends, where an exactly seen value reaches to the next distinct end."""
        exact = lower == upper
        if not exact.any():
            return upper
        beyond = np.append(self.ends, np.inf)[np.searchsorted(self.ends, up(lower), "right")]
        return np.where(exact, beyond, upper)


def _one_further(values: Array) -> Array:
    step = np.median(np.diff(values)) if len(values) > 1 else abs(values[0]) / 2 or 1.0
    return np.append(values, values[-1] + step)


def _unit(features: pl.DataFrame, reference: str, median: float) -> Array:
    listed = features[reference].to_numpy()
    return np.where(listed > 0, listed, median)


def _as_multiples(sample: Offers, reference: Reference, named: tuple[str, float]) -> Offers:
    """With each end as the multiple that it was before it was rounded."""

    def multiple(price: Array) -> Array:
        finite = np.isfinite(price)
        offset = reference.offset(sample.features, np.where(finite, price, 0.0))
        return np.where(
            finite & np.isfinite(offset), offset, price / _unit(sample.features, *named)
        )

    return replace(sample, lower=multiple(sample.lower), upper=multiple(sample.upper))


def _screened(
    matrix: Array, weight: Array, row: Array, outcome: Array, price: Array
) -> tuple[int, ...]:
    """The columns whose level, square or product with the price best predicts what is left of
    the outcome after a linear fit. The last three are for each finite interval end."""
    if matrix.shape[1] <= MAIN_COLUMNS:
        return tuple(range(matrix.shape[1]))
    from sklearn.linear_model import ridge_regression

    weight = weight[row]
    x = standardised(matrix[row], weight)
    price = standardised(price, weight)
    terms = np.column_stack([x, price, price**2, np.ones(len(x))])
    slopes = ridge_regression(terms, outcome, _PENALTY, sample_weight=weight, solver="cholesky")
    left = weight * (outcome - terms @ slopes)
    score = (slopes[: x.shape[1]] * weight.sum()) ** 2
    score += (left @ standardised(np.abs(x), weight)) ** 2 + ((left * price) @ x) ** 2
    # A rare level's column is short, so there is little to gain from its products.
    score *= np.minimum(np.average(matrix[row] ** 2, axis=0, weights=weight) / _COMMON_LEVEL, 1)
    return tuple(sorted(np.argsort(-score, kind="stable")[:MAIN_COLUMNS].tolist()))


def _splits(x: Customers, weight: Array, outcome: Array, price: Array) -> tuple[Split, ...]:
    """Of the customer at each finite interval end, beyond what smooth terms explain."""
    price = price[:, None]
    tents = np.maximum(1 - np.abs((_TENTS - 1) * price - np.arange(_TENTS)), 0)
    slopes = x.main * (price - 0.5), x.main * np.abs(price - 0.5)
    smooth = np.column_stack(
        [np.ones(len(price)), 3 * tents, x.main, x.curves, x.products, *slopes]
    )
    return splits(x.main, smooth, outcome, weight)


def _products(main: Array) -> Array:
    first, second = np.triu_indices(main.shape[-1], 1)
    return main[..., first] * main[..., second]


def _bumps(values: Array) -> Array:
    bumps = np.exp(-_SHARPNESS * (values[:, None] - _BUMPS) ** 2)
    return np.column_stack([bumps, np.ones(len(values)), values])


def _shapes(values: Array, weight: Array) -> Array:
    """The leading principal curves of a smooth random function, less its straight-line part."""
    basis, k = _bumps(values), len(_BUMPS)
    gram = basis.T @ ((weight / weight.sum())[:, None] * basis)
    straightened = np.vstack([np.eye(k), -np.linalg.solve(gram[k:, k:], gram[k:, :k])])
    shapes = straightened @ np.linalg.cholesky(np.exp(-np.abs(_BUMPS[:, None] - _BUMPS) / _REACH))
    variance, axes = np.linalg.eigh(shapes.T @ gram @ shapes)
    axes = axes[:, ::-1][:, :_SHAPES]
    axes = axes * np.sign(np.sqrt(np.arange(1, k + 1)) @ axes)
    return _bumps(_VALUES) @ shapes @ axes / np.sqrt(variance.sum())
