"""Choosing among the candidates: one price for everybody, or a price for each customer."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace

import numpy as np

from revelation.arrays import Array
from revelation.decisions import frontier, selection_bias
from revelation.decisions.candidates import Candidates, if_sold, top_sale, well_tried
from revelation.decisions.limits import Limits, Setting
from revelation.decisions.policy import Personalised, PricePolicy, Uniform
from revelation.errors import InputError
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.draws import Scores
from revelation.evaluation.ladder import Ladder
from revelation.evaluation.methods.demand import Demand
from revelation.logs.offers import Offers
from revelation.logs.policies import Policy
from revelation.logs.prices import down
from revelation.processes.kinds.valuations import PriceLog

#: The share of customers at an end of their logged range that is worth a warning.
NOTABLE = 0.05
#: The same for a flat price: the chance that an end of the range earns as much as the choice.
_PLAUSIBLE = 0.1
#: A priori, a gain over the other candidates is exponential, with this share of their value as its
#: mean. Past so many standard errors, the data outweigh that.
_USUAL_GAIN, _MOST_ERRORS = 0.15, 2
#: Up to this many times the median variance is no more than an ordinary test gives.
_UNEVEN = 2
#: How often a personalised policy's conversion is measured on the log, and its aim corrected.
_ATTEMPTS = 6


@dataclass(frozen=True, kw_only=True)
class Candidate(Setting):
    """One setting for everybody, as `evaluate` would report it: with no allowance for luck."""

    status: str
    value: Estimate
    bounds: Bounds
    conversion: Estimate
    #: What the objective maximises. For "regret", the worst regret negated.
    score: float
    #: Whether its value may well be as high as the chosen price's.
    contender: bool
    #: Why it could not be chosen, if it could not.
    barred: str | None = None

    @property
    def point(self) -> frontier.Point:
        setting = self.price, self.multiplier, self.markup
        return frontier.Point(*setting, reward=self.value, conversion=self.conversion)


@dataclass(frozen=True)
class Choice:
    """What was chosen, and what to know about the choice."""

    policy: PricePolicy
    selection_bias: float
    #: For "above" and "below", the share of customers whose best price may lie there.
    outside: dict[str, float]


def uniform_ladders(method: Demand, limits: Limits, offsets: Array) -> list[Ladder]:
    """A ladder for each offset, as everybody's."""
    if not limits.columns:
        return method.flat(offsets)
    rules = [Uniform(limits, float(offset)) for offset in offsets]
    policies = [method.checked(Policy(rule.name, rule)) for rule in rules]
    usual = method.question(Policy("a candidate", rules[len(rules) // 2]))
    follows = usual.policy.follows
    questions = [
        method.question(policy)
        if policy.on_policy
        else method.totalled(replace(usual, policy=replace(policy, follows=follows)))
        for policy in policies
    ]
    return list(method.ladders(questions))


def flat(
    method: Demand, few: Offers, limits: Limits, objective: str, min_conversion: float | None
) -> tuple[Choice, list[Candidate]]:
    """The scores come from each price's ladder, so they survive a wrong demand family."""
    log, fit = method.log, method.fit
    offsets = limits.candidates(log, fit.logging, between=objective in ("mean", "regret"))
    prices = limits.prices(few, offsets[:, None])
    prices = np.where(np.isnan(prices), few.price, prices)
    table = Candidates.of(fit, method.tariff, few, prices, top_sale(log, fit.logging))
    if objective in ("supported", "worst") and np.isinf(table.above[0]).all():
        way = "below" if log.roles.rising else "above"
        raise InputError(
            f"Every allowed price lies {way} those logged, where the log says nothing. Test some "
            "with design, or choose the objective mean to let the prior decide."
        )
    ladders = uniform_ladders(method, limits, offsets)
    bounds = [method.verdict(ladder).bounds for ladder in ladders]
    values = method.values(ladders)
    conversions = [share for share in method.conversions(ladders, values)[:-1] if share]
    draws = np.array([value.draws for value in values])
    lows = np.array([method.end(ladder, 0, Scores.alone(method.seed)) for ladder in ladders])
    score = _flat_score(table, ladders, bounds, draws, lows, objective)
    barred = _barred(ladders, conversions, objective, min_conversion)
    allowed = np.where([why is None for why in barred], score, -np.inf)
    best = int(allowed.argmax())

    probability = (draws >= draws[best]).mean(axis=1)
    candidates = [
        Candidate(
            **asdict(limits.setting(offsets[at])),
            status="bounded" if ladders[at].sharp.unsupported else "identified",
            value=values[at].value,
            bounds=bounds[at],
            conversion=conversions[at],
            score=float(score[at]),
            contender=bool(probability[at] > (1 - method.level) / 2),
            barred=barred[at],
        )
        for at in range(len(offsets))
    ]
    possible = np.array([share.estimate >= (min_conversion or 0) for share in conversions])
    hopeful = possible & [ends.high > draws[best].mean() for ends in bounds]
    sold = (table.mean(table.sold) > 0.5) | (offsets == offsets[best])
    plausible = possible & sold & (probability > _PLAUSIBLE)
    outside = _outside(log, limits, table, plausible[:, None], hopeful[:, None], together=True)
    settled = ladders[best].question.policy.on_policy or not table.sold.any()
    lucky = 0.0 if settled else _flat_bias(method, table, ladders, lows, allowed, objective)
    ordered = sorted(candidates, key=lambda candidate: candidate.number)
    return Choice(Uniform(limits, float(offsets[best])), lucky, outside), ordered


def personal(
    method: Demand, few: Offers, policy: Personalised, min_conversion: float | None
) -> tuple[Choice, list[float]]:
    """The choice, and the 5%, 50% and 95% points of its prices. `few` stands for the log."""
    log, objective = method.log, policy.objective
    table = policy.table(replace(policy.unpriced(few.table), count=few.count))
    if min_conversion:
        policy = _converting(method, policy, table, min_conversion)
    score = policy.score(table)
    won = np.arange(len(score))[:, None] == score.argmax(axis=0)
    errors = selection_bias.model_errors(
        log, table, _read_at(table, objective), method.seed, pooled=False
    )
    hopeful = table.best > (won * table.cautious).sum(axis=0)
    outside = _outside(log, policy.limits, table, won, hopeful, together=False)
    prices = method.tariff.sign * (won * table.price).sum(axis=0)
    usual = np.quantile(prices, [0.05, 0.5, 0.95], method="inverted_cdf", weights=few.count)
    lucky = float(table.mean(selection_bias.excess(score, errors)))
    return Choice(policy, lucky, outside), usual.tolist()


def _converting(
    method: Demand, policy: Personalised, table: Candidates, wanted: float
) -> Personalised:
    """λ is found on a few customers under the model, and its aim corrected on the whole log.

    The aim rises until the conversion is met, and what it overshot is then halved away.
    """
    score, conversion = table.score(policy.objective), table.conversion(policy.objective)
    reached, most = (
        frontier.converting(score, conversion, table.offers.count),
        frontier.steepest(score),
    )
    sales, aim, short = method.counting_sales(), wanted, 0.0

    def measure(bonus: float) -> float:
        rule = sales.checked(Policy("a candidate", replace(policy, bonus=bonus)))
        return sales.values(list(sales.ladders([sales.question(rule)])))[0].value.estimate

    for attempt in range(_ATTEMPTS + 1):
        bonus = frontier.least_bonus(reached, most, aim) if attempt < _ATTEMPTS else most
        measured = measure(bonus)
        if measured >= wanted or bonus == most:
            break
        short = reached(bonus)
        aim = short + 2**attempt * (wanted - measured)
    frontier.refuse_unreached(wanted, measured)
    for _ in range(_ATTEMPTS if attempt else 0):
        aim = (short + reached(bonus)) / 2
        less = frontier.least_bonus(reached, most, aim)
        short, bonus = (short, less) if measure(less) >= wanted else (aim, bonus)
    return replace(policy, bonus=bonus)


def _barred(
    ladders: list[Ladder], conversions: list[Estimate], objective: str, wanted: float | None
) -> list[str | None]:
    """A price with a handful of rows stays out, unless no other meets the conversion."""
    shares = np.array([share.estimate for share in conversions])
    frontier.refuse_unreached(wanted, shares.max())
    converts = shares >= (wanted or 0)
    rows = np.array([ladder.sharp_terms.low.weight.effective_size for ladder in ladders])
    tried = well_tried(rows * converts) | (objective == "mean")
    return [
        "conversion too low" if not enough else None if known else "too few rows"
        for enough, known in zip(converts, tried, strict=True)
    ]


def _flat_score(
    table: Candidates,
    ladders: list[Ladder],
    bounds: list[Bounds],
    draws: Array,
    lows: Array,
    objective: str,
) -> Array:
    low, high = np.array([(ends.low, ends.high) for ends in bounds]).T
    comparable = np.array(
        [ladder.sharp.placed or ladder.question.policy.on_policy for ladder in ladders]
    )
    if objective == "mean":
        return draws.mean(axis=1)
    if objective == "regret":
        regret = high[:, None] - low
        regret -= comparable * np.array([table.mean(table.slack(at)) for at in range(len(low))])
        np.fill_diagonal(regret, 0.0)
        return -regret.max(axis=0)
    sold = table.mean(table.sold) > 0.5
    if objective == "supported":
        low = lows.mean(axis=1) + comparable * table.mean(table.cautious - table.worst)
        low = low - sold * _windfall(low, lows.var(axis=1))
    return if_sold(low, sold)


def _windfall(score: Array, variance: Array) -> Array:
    """What to take off a candidate that is far less certain than the others, as one huge order
    makes it. An exponential prior of mean g takes σ²/g off a Normal estimate."""
    usual = _UNEVEN * np.quantile(variance, 0.5, method="lower")
    excess, gain = np.maximum(variance - usual, 0), _USUAL_GAIN * np.abs(score).max() + 1e-300
    return np.minimum(excess / gain, _MOST_ERRORS * np.sqrt(variance))


def _flat_bias(
    method: Demand,
    table: Candidates,
    ladders: list[Ladder],
    lows: Array,
    score: Array,
    objective: str,
) -> float:
    """A sharp bound has the model's error and a residual one. The value takes up a share of the
    residual, and that share is the posterior variance of the model's bias over the residual's."""
    log, seed, at = method.log, method.seed, _read_at(table, objective)
    errors = selection_bias.model_errors(log, table, at, seed, pooled=True)
    sharp, drawn, modelled = np.transpose(list(map(_variances, ladders, lows)))
    residual = np.maximum(sharp - errors.var(axis=0)[:, 0], sharp / 4) + 1e-300
    taken = np.clip(drawn - modelled, 0, residual) / residual
    # Prices that lean on the same logged one share its luck.
    source = np.unique(table.mean(np.where(np.isinf(at), 0, at)), return_inverse=True)[1]
    rng = np.random.default_rng([seed, 1])
    noise = rng.standard_normal((len(errors), len(score)))
    noise = noise[:, source] * np.sqrt(residual)
    if np.average(log.sample.rows.exact, weights=log.sample.weight) > 0.5:
        noise = _bridge(1 - table.mean(table.demands[0]), len(errors), rng) * np.sqrt(sharp)
    reported = errors + (taken * noise)[..., None]
    scored = errors + noise[..., None] if objective in ("worst", "regret") else reported
    return max(float(selection_bias.excess(score[:, None], scored, reported)[0]), 0.0)


def _bridge(refusing: Array, draws: int, rng: np.random.Generator) -> Array:
    """Standard errors at each price where valuations are seen exactly, so prices share rows."""
    steps = np.maximum(np.diff(refusing, prepend=0, append=1), 1e-12)
    walk = np.cumsum(rng.standard_normal((draws, len(steps))) * np.sqrt(steps), axis=1)
    tied = walk[:, :-1] - walk[:, -1:] * refusing
    return tied / tied.std(axis=0)


def _variances(ladder: Ladder, low: Array) -> tuple[float, float, float]:
    """Of the low end's estimate and posterior, less the sampling of customers; then the model's."""
    sampled = ladder.sharp_terms.low.model.variance
    return (
        max(ladder.sharp.ends[0].mean.variance - sampled, 0.0),
        low.var() - sampled,
        ladder.draws(ladder.sharp_terms.low.posterior).var(),
    )


def _read_at(table: Candidates, objective: str) -> Array:
    return table.price if objective == "mean" else table.informing


def _outside(
    log: PriceLog,
    limits: Limits,
    table: Candidates,
    contender: Array,
    hopeful: Array,
    together: bool,
) -> dict[str, float]:
    """By candidate and customer: whether it may be the best, and whether its upper bound beats the
    choice. Customers who get one candidate `together` count as one, like most of them."""

    def most(rows: Array) -> Array:
        return table.mean(rows)[:, None] > 0.5 if together else rows

    shares, usual = {}, log.sample.rows.ends[0].mean()
    for way, limit in zip((-1, 1), limits.ends(table.offers), strict=True):
        dear, room = way * table.price > way * usual, way * table.price < down(way * limit)
        lines = most(dear), most(room), most(table.covered), contender, hopeful
        dear, room, covered, may_win, could_beat = (line[::way] for line in lines)
        beyond = ~np.logical_or.accumulate(covered[::-1])[::-1]
        beyond &= covered.any(axis=0) | dear
        if limits.listed is not None:
            doubt = (beyond & could_beat).any(axis=0)
        else:
            edge = np.vstack([beyond[1:], np.ones_like(beyond[:1])])
            doubt = (edge & may_win & (beyond | room)).any(axis=0)
        if (share := float(table.mean(np.broadcast_to(doubt, len(table.offers))))) > NOTABLE:
            shares["above" if way * log.revelation.tariff.sign > 0 else "below"] = round(share, 12)
    return dict(sorted(shares.items()))
