"""The prior on demand at prices that a customer could not have been offered.

No number of rows says where demand falls between two supported prices. Logit demand falls as a
gamma process does, around the family's own curve. So within a gap, where the curve has made the
share u of its fall, the true share is

    Beta(c·u, c·(1 − u)), with its log odds moved by Normal(0, L/4)

for a gap of length L in log price. The last term spans curves from the straight in price to the
straight in its logarithm. Past the last supported price, d gaps away, the curve's fall is
multiplied by

    Gamma(c·d, c·d) · LogNormal(0, 0.25) · (the slope's own posterior, over its mean).

Each draw picks a kind of market: the concentration c, and whether valuations heap on round prices.
One draw serves all customers: drawn for each row, the doubt would average away. `bridge`
draws whole curves from this prior, and `places` gives its law for one policy in closed form.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv, expit, gammaincinv, logit, ndtr, polygamma

from revelation.arrays import Array
from revelation.demand.design import Design
from revelation.demand.grid import log_prices
from revelation.demand.priors import LOG_SLOPE, SCALES
from revelation.logs.batch import pick
from revelation.logs.offers import Offers
from revelation.logs.prices import down
from revelation.logs.sample import Sample

#: The kinds of market: smooth, uneven, with a cliff anywhere, and with half of its valuations
#: rounded to fives or to tens. Each has a chance, a concentration and those two rounded shares.
CHANCE = np.array([0.5, 0.23, 0.1, 0.1, 0.07])
_CONCENTRATION = np.array([200.0, 15.0, 1.5, 20.0, 100.0])
ROUNDED = np.array([[0, 0], [0, 0], [0, 0], [0.5, 0], [0, 0.5]])
#: The sd of the change in the logarithm of a smooth slope, from one gap to the next.
DRIFT = 0.25
#: The sd of the move in the log odds of a gap's share, for each unit of its length.
BEND = 0.25
#: With more logged prices than this, a family's smoothness says more of its prior than of the log.
_MOST_COMPARED = 12
#: Among continuously varying prices, the concentration is this many times greater.
_DENSE = 4
#: Customers are pooled by where their price lies: at these shares of a gap, or outside any.
_PLACES = np.array([0.03, 0.25, 0.75, 0.97])
_OVER, _UNDER, _NOWHERE = range(len(_PLACES) + 1, len(_PLACES) + 4)
_BANDS = 8
_POOLS = (2, _NOWHERE + 1, _BANDS)
#: The Normal scores at which each law's quantiles are tabled.
SCORES = np.linspace(-4.0, 4.0, 65)
_EDGE = 1e-12
CELLS = 1_024


class Pool(NamedTuple):
    """Means over customers whose prices lie alike, weighted by the size of their margins."""

    #: Demand at the supported price below, at the policy's price, and at the supported one above.
    top: Array
    own: Array
    bottom: Array
    #: In a gap, the share of its valuations at fives, or at tens, that the price has passed.
    #: Outside, how many it has passed for each that an even spread would give.
    fives: Array
    tens: Array
    #: In a gap, L. Outside, d: the distance over the length of the last gap, and at most 1.
    distance: Array
    #: Outside, from `drift`.
    drift: Array
    dense: Array


class Chance(NamedTuple):
    """The draws from which the prior's follow."""

    #: Normal scores, which rise with the value.
    score: Array
    #: From `market`.
    kind: Array
    #: The factor on the fall past the last supported price.
    slope: Array
    #: Normal scores for the bend within a gap, and the drift outside.
    bend: Array


def comparable(knots: Array) -> bool:
    """Whether the slopes between these knots can show how rough the market is."""
    return 3 <= len(knots) <= _MOST_COMPARED


def offered(
    design: Design, sample: Sample[Offers], design_effect: float, fixed: bool
) -> Array | None:
    """The independent customers at each knot, if the slopes between knots can be compared."""
    knots, (ends, row) = design.knots, sample.rows.ends
    if fixed or not comparable(knots):
        return None
    ends = ends / design.unit(pick(sample.features, row))
    at = np.searchsorted((knots[1:] + knots[:-1]) / 2, ends)
    shares = np.bincount(at, sample.weight[row], len(knots)) / sample.weight.sum()
    return shares * sample.customers / design_effect


def chances(knots: Array, demand: Any, customers: Array | None) -> Any:
    """Of each kind of market, given the demand at the knots, as a NumPy or JAX array.

    Under concentration c, the logarithms of two neighbouring gaps' slopes differ with variance
    2·ψ′(c) + DRIFT² + that of sampling. So slopes that agree speak for a smooth market.
    """
    if customers is None:
        return CHANCE
    xp = demand.__array_namespace__()
    fall = xp.maximum(-xp.diff(xp.log(demand + _EDGE) - xp.log(1 - demand + _EDGE)), _EDGE)
    log_slope = xp.log(fall / np.diff(log_prices(knots, knots)))
    of_logit = 1 / (customers * demand * (1 - demand) + _EDGE)
    of_slope = (of_logit[1:] + of_logit[:-1]) / fall**2
    variance = 2 * polygamma(1, _CONCENTRATION)[:, None] + DRIFT**2 + of_slope[1:] + of_slope[:-1]
    evidence = -0.5 * (xp.diff(log_slope) ** 2 / variance + xp.log(variance)).sum(axis=1)
    weights = CHANCE * xp.exp(evidence - evidence.max())
    return weights / weights.sum()


def market(chances: Any, uniform: Any) -> Any:
    """The kind of market that each uniform draw picks."""
    return (uniform[..., None] > chances.cumsum()[:-1]).sum(axis=-1)


def concentrations(roughness: float, dense: Array | float = 0.0) -> Array:
    """c, for each kind of market."""
    return np.clip(_CONCENTRATION * _DENSE**dense / roughness**2, 0.1, 1e6)


def drift(travelled: Array, knots: Array) -> Array:
    """The sd of the change in the logarithm of the slope, past an end price.

    It is a random walk in lengths of the logged range, up to the sd of the slope's own prior.
    """
    return np.minimum(DRIFT * np.sqrt(np.maximum(travelled / np.ptp(knots), 1)), SCALES["rise"])


def heaps(end: Array, price: Array, far: Array, inner: Array) -> Array:
    """`Pool.fives` and `Pool.tens`, for prices that lie from `end` towards `far`.

    Tens are multiples of 10 from 10 to 100, of 100 from 100 to 1,000, and so on. So they are the
    whole numbers on a scale that rises by 9 in each decade, and fives are the halves.
    """
    prices = down(np.array([end, price, far]))
    decade = np.floor(np.log10(np.abs(prices) + 1e-150))
    decade = np.maximum(decade, lowest := decade.max(axis=0) - 1)
    scale = np.sign(prices) * 9 * (decade - lowest) + prices / 10**decade
    even = np.multiply.outer([2, 1], scale)
    passed, between = np.abs(np.ceil(even[:, 1:]) - np.ceil(even[:, :1])).swapaxes(0, 1)
    share = np.abs(price - end) / np.maximum(np.abs(far - end), 1e-300)
    in_gap = np.where(between > 0, passed / np.maximum(between, 1), share)
    return np.where(inner, in_gap, passed / np.maximum(np.abs(even[:, 1] - even[:, 0]), _EDGE))


def central(
    prices: Array,
    ends: tuple[Array, Array],
    knots: Array,
    read: Callable[[Array], Array] | None,
    unit: Array | float,
) -> Array:
    """Demand at the prior's centre. `prices` has lines for below, at and above.

    `ends` is demand below and above, and `read` gives the family's. Without that, as where no
    customer's price could have varied, the slope is the prior's. `unit` is `Design.unit`.
    """
    (below, price, above), (top, bottom) = prices / unit, ends
    if read:
        return np.clip(read(unit * bent(prices / unit, knots)), bottom, top)
    over = np.isfinite(below)
    end = np.where(over, below, np.where(np.isfinite(above), above, price))
    fall = np.exp(LOG_SLOPE) * (log_prices(price, knots) - log_prices(end, knots))
    return np.clip(expit(_logit(np.where(over, top, bottom)) - fall), bottom, top)


def bent(prices: Array, knots: Array) -> Array:
    """The price at which to read a family, whose steps are straight in the price.

    That bends each halfway to a line in the logarithm of the price.
    """
    below, price, above = prices
    step = np.clip(np.searchsorted(knots, price) - 1, 0, len(knots) - 2)
    start, stop = knots[step], knots[step + 1]
    within = (start < price) & (price < stop)
    start = np.where(within, np.maximum(start, below), start)
    stop = np.where(within, np.minimum(stop, above), stop)
    first, at, last = (log_prices(a, knots) for a in (start, price, stop))
    logarithmic = start + (stop - start) * (at - first) / np.maximum(last - first, 1e-300)
    return (price + logarithmic) / 2


def pooled(
    prices: Array,
    demands: Array,
    margin: Array,
    dense: Array,
    knots: Array,
    unit: Array | float = 1.0,
) -> Array:
    """For each pool: Σ|margin|, and the same sum times each field of `Pool`. They add over rows.

    `unit` is `Design.unit`. What is round is the price itself, and not its multiple.
    """
    below, price, above = prices / unit
    has_below, has_above = np.isfinite(below), np.isfinite(above)
    inner = has_below & has_above
    end = np.where(has_below, below, np.where(has_above, above, price))
    far = np.where(inner, above, price)
    travelled = np.abs(price - end)
    share = travelled / np.maximum(np.abs(far - end), 1e-300)
    last_gap = np.where(has_below, knots[-1] - knots[-2], knots[1] - knots[0])
    length = log_prices(far, knots) - log_prices(end, knots)
    distance = np.where(inner, length, np.minimum(travelled / last_gap, 1.0))
    near = np.where(inner, price, end + np.sign(price - end) * distance * last_gap)
    heaped = heaps(unit * end, unit * near, unit * np.where(inner, far, near), inner)
    outside = np.select([has_below, has_above], [_OVER, _UNDER], _NOWHERE)
    place = np.where(inner, np.searchsorted(_PLACES, share), outside)
    band = np.interp(price, knots, np.linspace(0, _BANDS - 1, len(knots))).astype(int)
    pool = np.ravel_multi_index((margin < 0, place, band), _POOLS)
    fields = 1.0, *demands, *heaped, distance, drift(travelled, knots), dense
    return np.array([np.bincount(pool, np.abs(margin) * f, np.prod(_POOLS)) for f in fields])


def central_place(summed: Array) -> float:
    """Where `central` puts the value between its sharp bounds, from the sums of `pooled`."""
    _, top, own, bottom = summed[:4].reshape(4, *_POOLS).sum(axis=(2, 3))
    gained = own[0] - bottom[0] + top[1] - own[1]
    open_to = (top - bottom).sum()
    return float(gained / open_to) if open_to > 0 else 0.5


def places(summed: Array, chance: Chance, roughness: float) -> Array:
    """Draws of where the value lies between its sharp bounds, from the sums of `pooled`."""
    gained, open_to = np.zeros(len(chance.kind)), 0.0
    for at in np.flatnonzero(summed[0]):
        weight, pool = summed[0, at], Pool(*summed[1:, at] / summed[0, at])
        loses, place, _ = np.unravel_index(at, _POOLS)
        concentration = concentrations(roughness, pool.dense)
        slope = chance.slope * np.exp((pool.drift - DRIFT) * roughness * chance.bend)
        rising = chance._replace(score=-chance.score if loses else chance.score, slope=slope)
        demand = _demand(pool, int(place), concentration, rising)
        gained += weight * (pool.top - demand if loses else demand - pool.bottom)
        open_to += weight * (pool.top - pool.bottom)
    return np.clip(gained / open_to, 0, 1) if open_to > 0 else ndtr(chance.score)


def _demand(pool: Pool, place: int, concentration: Array, chance: Chance) -> Array:
    """Draws that rise with the score."""
    if place == _NOWHERE:
        return ndtr(chance.score)
    top, own, bottom = _logit(np.array(pool[:3]))
    c, quantiles = concentration[:, None], ndtr(SCORES)
    even, heaped = 1 - ROUNDED.sum(axis=1, keepdims=True), ROUNDED @ [[pool.fives], [pool.tens]]
    if place not in (_OVER, _UNDER):
        u = (top - own) / max(top - bottom, _EDGE)
        u = np.clip(even * u + heaped, _EDGE, 1 - _EDGE)
        fallen = _drawn(betaincinv(c * u, c * (1 - u), quantiles), chance.kind, -chance.score)
        fallen = expit(_logit(fallen) + BEND * pool.distance * chance.bend)
        return expit(top - fallen * (top - bottom))
    stretch = even + heaped
    shape = c * max(pool.distance, _EDGE) * stretch
    factors = stretch * gammaincinv(shape, quantiles) / shape
    end, score = (top, -chance.score) if place == _OVER else (bottom, chance.score)
    return expit(end + (own - end) * chance.slope * _drawn(factors, chance.kind, score))


def _drawn(table: Array, kind: Array, score: Array) -> Array:
    """From a line of quantiles for each kind of market."""
    return np.choose(kind, [np.interp(score, SCORES, line) for line in table])


def _logit(demand: Array) -> Array:
    return logit(np.clip(demand, _EDGE, 1 - _EDGE))


def loadings(knots: Array, prices: Array, weight: Array) -> Array:
    """How a policy's doubt rides on the fall in each of `CELLS` stretches of price.

    `prices` has lines for below, at and above. Between two supported prices the share fallen is
    taken to vary as a Brownian bridge, so two policies' doubts agree as far as these overlap.
    """
    span = np.ptp(knots)
    axis = np.r_[knots[0] - span, knots, knots[-1] + span]
    below, price, above = np.interp(prices, axis, np.linspace(0, CELLS - 3, len(axis))).astype(int)
    price, above = price + 1, above + 2
    share = (price - below) / (above - below)
    height = weight / np.sqrt((price - below) * (1 - share))
    steps = (below, height * (1 - share)), (price, -height), (above, height * share)
    return np.cumsum(sum(np.bincount(at, step, CELLS) for at, step in steps))
