"""Each group's own prices, and what its own rows say of each: the input of `pooling`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.decisions.candidates import well_tried
from revelation.decisions.limits import Limits, rounded
from revelation.decisions.policy import ByGroup, group_levels
from revelation.decisions.pooling import Pooled, pool
from revelation.errors import InputError
from revelation.evaluation.methods.demand import Demand
from revelation.evaluation.sharp import LEAST_SHOWN
from revelation.logs.batch import Rows, pick
from revelation.logs.hindsight import refuse_undeclared
from revelation.logs.log import Log
from revelation.logs.offers import Offers
from revelation.logs.policies import Policy
from revelation.logs.prices import distinct
from revelation.logs.selection import EMPTY
from revelation.processes.kinds.valuations import Priced, PriceLog
from revelation.propensities.evidence import ENOUGH
from revelation.propensities.reference import Reference
from revelation.tables.encoding import quantile_groups
from revelation.tables.moments import Total
from revelation.tables.parts import add
from revelation.tables.table import plain_name
from revelation.threads import each

#: The most groups times candidates. A group with more prices than the next gets a grid of them.
MAX_CELLS, _MOST_PRICES = 50_000, 24
#: A group's own residuals set their variance as much as the model does, at this many rows.
_EVEN_ROWS = 50
#: A group's size is its mean reward, and at least this share of the sd of a row's.
_LEAST_SIZE = 0.1
#: Added to each variance as a share of it, since two policies may rest on the very same rows.
_JITTER = 1e-3


def with_feature(log: PriceLog, by: Any, fitted: bool) -> PriceLog:
    """The log with `by` among its features, as both demand and the prices may depend on it."""
    if not isinstance(by, str):
        raise InputError(f"by is the name of one column, not {by!r}.")
    if plain_name(by) in map(plain_name, log.revelation.tariff.context):
        return log
    refuse_undeclared(log, [by], "by")
    if fitted:
        raise InputError(f"The fit knows nothing of {by!r}. Add it to the features, and fit again.")
    return log.once(_reread, by)


def _reread(log: PriceLog, by: str) -> Log[Any, Any]:
    roles = log.roles
    roles = replace(roles, features=(*roles.features, by), categories=(*roles.categories, by))
    return type(log.revelation).read(roles, log.parts.map(lambda part: part.table))


@dataclass(frozen=True, eq=False)
class Groups:
    by: str
    limits: Limits
    #: Each group's level, and its spelling in the log.
    levels: list[str]
    names: list[str]
    customers: Array
    #: Shaped (group, candidate), and rising. A group with fewer repeats its last.
    offsets: Array
    #: Each group's least and greatest logged offset.
    logged: Array

    @classmethod
    def of(cls, log: PriceLog, by: str, limits: Limits) -> Groups:
        """A reference that never varies within a group adds nothing to its prices."""
        if limits.listed is None and not log.parts.sum(partial(_varies, by, limits.reference), max):
            limits = replace(limits, reference=Reference())
        seen = log.parts.sum(partial(_seen, by, limits), lambda a, b: pl.concat([a, b]))
        lists = seen.group_by("level").agg(
            pl.min("name"), pl.sum("customers"), pl.min("least"), pl.max("most"), "offset", "count"
        )
        lists = lists.sort(pl.col("level").cast(pl.Float64, strict=False), "level", nulls_last=True)
        own, logged = [], []
        for group in lists.iter_rows(named=True):
            offset, count = np.array(group["offset"]), np.array(group["count"])
            if not (known := np.isfinite(offset)).any():
                raise InputError(
                    f"The {by} {group['name']!r} has no price to start from. "
                    "Leave it out, or add its rows to the log."
                )
            wanted = _tried(offset[known], count[known])
            logged.append(wanted[[0, -1]])
            clipped = np.unique(np.clip(wanted, group["least"], group["most"]))
            own.append(clipped if limits.listed is None else limits.listed)
        most = max(map(len, own))
        if most * len(own) > MAX_CELLS:
            raise InputError(
                f"by gives {len(own):,} groups with up to {most} prices each; the limit is "
                f"{MAX_CELLS:,} in all. Price a part of the log at a time."
            )
        offsets = np.array([np.pad(line, (0, most - len(line)), "edge") for line in own])
        levels, names, customers = (lists[name] for name in ("level", "name", "customers"))
        return cls(by, limits, [*levels], [*names], customers.to_numpy(), offsets, np.array(logged))

    def policy(self, chosen: Array) -> ByGroup:
        """From each group's place in `offsets`."""
        offsets = self.offsets[np.arange(len(chosen)), chosen].tolist()
        return ByGroup(self.limits, self.by, dict(zip(self.levels, offsets, strict=True)))

    def index(self, part: Offers) -> Array:
        """Each row's group. One with no customers counts for nothing, wherever it goes."""
        places = {level: at for at, level in enumerate(self.levels)}
        return group_levels(part.table, self.by).replace_strict(places, default=0).to_numpy()


def _tried(offset: Array, count: Array) -> Array:
    """Among many offsets, the commonest of each stretch. Those go half by rows, half by length."""
    values, mass, _ = distinct(offset, count)
    if len(values) <= _MOST_PRICES:
        return values[well_tried(mass)]
    stretch = quantile_groups(
        mass / mass.sum() + np.gradient(values) / np.ptp(values), _MOST_PRICES
    )
    rows = np.bincount(stretch, mass)
    commonest = np.lexsort((-mass, stretch))[np.unique(stretch, return_index=True)[1]]
    middle = rounded(np.bincount(stretch, mass * values) / rows).clip(values[0], values[-1])
    standing = np.where(mass[commonest] >= ENOUGH, values[commonest], middle)
    return np.unique(standing[well_tried(rows)])


def _varies(by: str, reference: Reference, part: Offers) -> bool:
    if not reference.feature:
        return False
    pairs = pl.DataFrame({"a": group_levels(part.table, by), "b": part.features[reference.feature]})
    return pairs.n_unique() > pairs["a"].n_unique()


def _seen(by: str, limits: Limits, part: Offers) -> pl.DataFrame:
    """For each group and logged offset: how often it came, and the span of the limits."""
    ends, row = part.ends
    exact = replace(limits.reference, steps=np.zeros(0))
    least, most = (exact.offset(part.features, end)[row] for end in limits.ends(part))
    frame = pl.DataFrame(
        {
            "level": group_levels(part.table, by)[row],
            "name": part.table.text(by).fill_null(EMPTY)[row],
            "offset": limits.reference.offset(pick(part.features, row), ends),
            "count": part.count[row],
            "customers": (part.count / np.bincount(row, minlength=len(part)).clip(1))[row],
            "least": least,
            "most": most,
        }
    )
    totals = pl.min("name", "least"), pl.max("most"), pl.sum("count", "customers")
    return frame.filter(pl.col("count") > 0).group_by("level", "offset").agg(*totals)


class Terms(NamedTuple):
    """Of one policy: for each row, or as means shaped (group, policy)."""

    price: Array
    #: The model's reward midway between the sharp bounds, its square, and half their width.
    model: Array
    square: Array
    doubt: Array
    #: That half width where the price is neither logged nor among close ones.
    unsupported: Array
    #: As in `End`.
    residual: Array
    weight: Array
    expected: Array
    noise: Array
    unseen_noise: Array
    #: The residual's square, and its sd under the model with the residual's sign.
    scatter: Array
    spread: Array


@dataclass(frozen=True)
class Measured:
    """Each array is shaped (group, policy). The baseline, if there is one, comes last."""

    pooled: Pooled
    #: The doubly robust estimate, from the group's own rows.
    raw: Array
    means: Terms


def measure(method: Demand, groups: Groups, baseline: Policy | None) -> Measured:
    """The model's error at a price is residual·expected/weight, as in `evaluation.sharp`."""
    revelation, outcomes = method.log.revelation, method.outcomes(2)
    job = partial(_summed, revelation, method.logging, outcomes, groups, baseline)
    sums, products = (total.values for total in method.log.parts.sum(job))
    customers = groups.customers[:, None]
    means = Terms(*sums / customers)
    shown = np.maximum(1 - means.unseen_noise / (means.noise + 1e-300), LEAST_SHOWN)
    ratio = np.divide(means.expected, means.weight, out=0 * shown, where=means.weight > 0) / shown
    error = ratio * means.residual

    # A few rows would give too small a variance by luck, so the model's has a say.
    modelled = np.einsum("gkk->gk", products) / customers
    excess = (means.scatter * ratio**2).sum(axis=1) / ((modelled * ratio**2).sum(axis=1) + 1e-300)
    trust = groups.customers / (groups.customers + _EVEN_ROWS)
    factor = (1 + trust * (excess - 1)) * method.fit.design_effect / groups.customers**2
    noise = factor[:, None, None] * products * ratio[:, :, None] * ratio[:, None]
    size = np.maximum(np.abs(means.model), _LEAST_SIZE * np.sqrt(modelled)).max(axis=1) + 1e-150
    # A price that no row measures gets a variance that says so.
    own = np.einsum("gkk->gk", noise)
    own += np.where(own > 0, _JITTER * own, size[:, None] ** 2 / _JITTER)

    middle = means.price.mean(axis=1, keepdims=True)
    reach = np.maximum(np.abs(middle), np.ptp(means.price, axis=1, keepdims=True)) + 1e-300
    pooled = pool(means.model, error, noise, (means.price - middle) / reach, size)
    return Measured(pooled, means.model + error, means)


def _summed(
    revelation: Any,
    logging: Any,
    outcomes: Any,
    groups: Groups,
    baseline: Policy | None,
    part: Offers,
) -> tuple[Total, Total]:
    """Each term's total by group and policy, and the spreads' cross products by group."""
    index, size = groups.index(part), len(groups.levels)
    rules = (groups.policy(np.full(size, at)) for at in range(groups.offsets.shape[1]))
    policies = [*(Policy("a candidate", rule) for rule in rules), *filter(None, [baseline])]
    choices = [revelation.choice(part, policy) for policy in policies]

    def block(pair: tuple[Rows, Offers]) -> tuple[Total, Total]:
        rows, batch = pair
        model, support = outcomes.at(batch), logging.support(batch)
        terms = np.array(
            [_terms(revelation, batch, pick(c, rows), support, model) for c in choices]
        )
        spreads = terms[:, Terms._fields.index("spread")]

        def totals(lines: Sequence[Array]) -> Array:
            return np.transpose([np.bincount(index[rows], batch.count * x, size) for x in lines])

        products = np.stack([totals(spreads * line) for line in spreads], axis=1)
        return Total(np.array(list(map(totals, terms.swapaxes(0, 1))))), Total(products)

    return reduce(add, each(block, part.blocks(), "Summing over groups"))


def _terms(revelation: Any, batch: Offers, choice: Priced, support: Any, model: Any) -> Terms:
    sharp = revelation.sharp(batch, choice, support, model)[0]
    low, high = sharp.ends
    middle, doubt = (low.model + high.model) / 2, np.abs(high.model - low.model) / 2
    close = support.close(*support.nearest(choice.price, choice.follows))
    residual = (low.residual + high.residual) / 2
    noise = (low.noise + high.noise) / 2
    # An offer is weighed at one end or the other, unless both are its own price.
    spread = np.sqrt(noise / (1 + sharp.unsupported)) * np.sign(residual)
    return Terms(
        price=choice.price,
        model=middle,
        square=middle**2,
        doubt=doubt,
        unsupported=doubt * ~close,
        residual=residual,
        weight=(low.weight + high.weight) / 2,
        expected=(low.expected + high.expected) / 2,
        noise=noise,
        unseen_noise=(low.unseen_noise + high.unseen_noise) / 2 + 0 * noise,
        scatter=residual**2,
        spread=residual if batch.intervals else spread,
    )
