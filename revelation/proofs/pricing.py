"""What posted prices and auctions allow.

In the general derivations prices and valuations are real numbers, and a customer buys when the
valuation is at least the price. The others are written out from the catalogue's processes.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

from sympy import Add, And, Eq, Expr, Implies, Ne, Or, Rel

from revelation.identification import check_estimator, inclusion_estimator
from revelation.processes import posted_price, second_price_auction
from revelation.proofs.derivation import Derivation, Step
from revelation.proofs.finite import any_logging, log_distance, masses, mean_is, value
from revelation.proofs.language import Domain, Table, constants, indicator, total
from revelation.proofs.written import divisors

COUNTS, SIZES = range(2, 6), "2 to 5 actions"
PRICES, VALUATIONS = Domain("actions"), Domain("valuations")
b, v, a = PRICES.indices("b"), VALUATIONS.indices("v"), PRICES.elements("a")
p, D = Table("p", PRICES), Table("D", VALUATIONS)
price, valuation = Table("price", PRICES), Table("valuation", VALUATIONS)(v)
#: `under` is a valuation a little under some price, and `lowest` one that is under them all.
margin, under, lowest = constants("margin under lowest")
# Any estimator is two tables: its value after a sale at b, and after a refusal.
sold, refused = Table("sold", PRICES), Table("refused", PRICES)


def buys(worth: Expr, offer: Expr) -> Expr:
    return indicator(worth >= price(offer))


def _reveals(worth: Expr) -> Expr:
    """Whether there is a sale at b that reveals a reward at a."""
    return buys(worth, b) * buys(price(b), a)


def not_computable() -> list[Derivation]:
    first, second = PRICES.elements("b1 b2")
    lower, higher = (total(p(b) * _reveals(price(offer)), b) for offer in (first, second))
    between = total(p(b) * indicator(And(price(first) < price(b), price(b) <= price(second))), b)
    offered = ["logging", "b1 is logged", "b2 is logged", "from a up", "b1 is lower"]
    return [
        Derivation(
            "Let b1 < b2 be logged prices from a up. Valuations of b1 and of b2 both buy at b1, "
            "which is one record, yet their 𝒮′ estimates differ",
            margin / lower - margin / higher,
            [
                Step(margin * (higher - lower) / (lower * higher), "one fraction", offered),
                Step(margin * between / (lower * higher), "only prices between them differ"),
                Step(0, "no factor is 0", ["margin"], "!="),
            ],
            {
                "logging": p(b) >= 0,
                "b1 is logged": p(first) > 0,
                "b2 is logged": p(second) > 0,
                "from a up": price(a) <= price(first),
                "b1 is lower": price(first) < price(second),
                "margin": Ne(margin, 0),
            },
        ),
        *(_two_estimates(count, target) for count in COUNTS for target in range(1, count)),
    ]


def _two_estimates(count: int, target: int) -> Derivation:
    """Prices 1 to `count`, under any logging policy that can offer the target and the next."""
    prices = range(1, count + 1)
    process = posted_price(prices, any_logging(prices))
    review = check_estimator(process, target, inclusion_estimator(process, target))
    sale = review.table[process.record(target, {lower: lower for lower in prices[:target]})]
    logged = {f"{at} is logged": process.logging[at] > 0 for at in (target, target + 1)}
    return Derivation(
        f"A sale at price {target} of {count} has one estimate at that valuation, and one above",
        sale[target],
        [Step(sale[target + 1], "the higher valuation reveals it more often", list(logged), ">")],
        logged,
        SIZES,
    )


def second_price() -> list[Derivation]:
    markets = Domain("market prices")
    m = markets.indices("m")
    market, surplus = Table("market", markets)(m), Table("surplus", markets)(m)
    wins, target_wins = indicator(price(b) >= market), indicator(price(a) >= market)
    inclusion = Table("inclusion", markets)(m)
    revealed = wins + (1 - wins) * indicator(price(a) <= price(b))
    return [
        Derivation(
            "In a second-price auction the 𝒮′ estimate is 0 after any loss, and after a win it "
            "depends only on the market price m, which the win shows",
            surplus * target_wins * revealed / inclusion,
            [
                Step(
                    wins * surplus * target_wins / inclusion,
                    "a loss reveals a only where a loses too",
                    ["positivity"],
                )
            ],
            {"positivity": inclusion > 0},
        ),
        *map(_one_estimate, COUNTS),
    ]


def _one_estimate(count: int) -> Derivation:
    """Bids 1 to `count`, for every target bid and any logging policy with positivity."""
    bids = range(1, count + 1)
    process = second_price_auction(bids, count + 1, any_logging(bids))
    gaps = [
        Add(estimate, -row[min(row)], evaluate=False) ** 2
        for bid in bids
        for row in check_estimator(process, bid, inclusion_estimator(process, bid)).table.values()
        for estimate in list(row.values())[1:]
        if any(row.values())
    ]
    logged = {f"positivity {at}": d > 0 for at, d in enumerate(divisors(Add(*gaps)), 1)}
    return Derivation(
        f"With {count} bids, all the reward vectors that can give a record give it one estimate",
        Add(*gaps),
        [Step(0, "the squared gaps between a record's estimates sum to 0", list(logged))],
        logged,
        SIZES,
    )


def _mean(worth: Expr) -> Expr:
    return total(p(b) * (buys(worth, b) * sold(b) + (1 - buys(worth, b)) * refused(b)), b)


def _unbiased(worth: Expr) -> Rel:
    return Eq(_mean(worth), margin * buys(worth, a))


def _outcome_effect(offer: Expr) -> tuple[list[Step], dict[str, Any]]:
    """From p(offer)·(sold − refused) to margin·1[offer = a], and what that assumes."""
    order = {
        "prices differ": Implies(Eq(price(b), price(offer)), Eq(b, offer)),
        "under it": under < price(offer),
        "just under": Implies(price(b) < price(offer), price(b) <= under),
    }
    unbiased = {"unbiased at it": _unbiased(price(offer)), "unbiased under": _unbiased(under)}
    steps = [
        Step(total(indicator(b, offer) * p(b) * (sold(b) - refused(b)), b), "one term of a sum"),
        Step(
            _mean(price(offer)) - _mean(under),
            "the valuations at and just under a price differ only there",
            list(order),
        ),
        Step(
            margin * (buys(price(offer), a) - buys(under, a)),
            "the mean is right for both",
            list(unbiased),
        ),
        Step(margin * indicator(offer, a), "again, they differ only there"),
    ]
    return steps, order | unbiased


def only_ips() -> list[Derivation]:
    logged, bought = PRICES.elements("j"), constants("bought")
    effect, assumed = _outcome_effect(logged)
    steps = [replace(s, line=refused(logged) + bought * s.line / p(logged)) for s in effect]
    steps[0] = replace(steps[0], needs=["j is logged"])
    return [
        Derivation(
            "At each logged price j, an unbiased estimator is IPS plus refused(j), sale or not",
            bought * sold(logged) + (1 - bought) * refused(logged),
            steps,
            {"j is logged": p(logged) > 0, **assumed},
        ),
        Derivation(
            "That extra term has mean 0",
            total(p(b) * refused(b), b),
            [
                Step(
                    _mean(lowest), "it is all that a customer who never buys is given", ["lowest"]
                ),
                Step(margin * buys(lowest, a), "the mean is right for that customer", ["unbiased"]),
                Step(0, "who does not buy at a"),
            ],
            {"lowest": lowest < price(b), "unbiased": _unbiased(lowest)},
        ),
    ]


def unlogged_price() -> list[Derivation]:
    effect, assumed = _outcome_effect(a)
    impossible = Derivation(
        "If a is never logged, an unbiased estimator exists only where the margin is 0",
        0,
        [Step(p(a) * (sold(a) - refused(a)), "a is never logged", ["unlogged"]), *effect],
        {"unlogged": Eq(p(a), 0), **assumed},
    )
    written_out = (d for count in COUNTS for gap in range(count) for d in _gap(count, gap))
    return [impossible, *_lower_bound(), *_upper_bound(), _limit(), *written_out]


def _lower_bound() -> Iterator[Derivation]:
    """Valuations from a up to the next logged price could all be under a."""
    above = PRICES.elements("above")
    moves = buys(valuation, a) * (1 - buys(valuation, above))
    unlogged = Implies(Ne(p(b), 0), Or(price(b) <= under, price(b) >= price(above)))
    assumed = {"order": price(a) <= price(above), "gap": unlogged, "under a": under < price(a)}
    return _bound("lower", above, valuation + moves * (under - valuation), assumed)


def _upper_bound() -> Iterator[Derivation]:
    """Valuations from the last logged price up to a could all be a."""
    below = PRICES.elements("below")
    moves = buys(valuation, below) * (1 - buys(valuation, a))
    unlogged = Implies(Ne(p(b), 0), Or(price(b) <= price(below), price(b) > price(a)))
    assumed = {"order": price(below) <= price(a), "gap": unlogged}
    return _bound("upper", below, valuation + moves * (price(a) - valuation), assumed)


def _bound(side: str, near: Expr, moved: Expr, assumed: dict[str, Any]) -> Iterator[Derivation]:
    """The demand at the next logged price bounds the value, and the moved valuations attain it."""
    bound, relation = (
        margin * total(D(v) * buys(valuation, near), v),
        ">=" if side == "lower" else "<=",
    )
    yield Derivation(
        f"The demand at the nearest logged price {near} a gives the {side} bound",
        margin * total(D(v) * buys(valuation, a), v),
        [Step(bound, "demand never rises with the price", ["order", "masses", "margin"], relation)],
        {"order": assumed["order"], "masses": D(v) >= 0, "margin": margin >= 0},
    )
    unchanged = total(D(v) * p(b) * buys(valuation, b), v)
    yield Derivation(
        "Moving valuations across a, within their gap between logged prices, keeps the logs",
        total(D(v) * p(b) * buys(moved, b), v),
        [Step(unchanged, "no logged answer changes", [n for n in assumed if n != "order"])],
        assumed,
    )
    needs = [name for name in assumed if name != "gap"]
    yield Derivation(
        f"The moved population attains the {side} bound",
        margin * total(D(v) * buys(moved, a), v),
        [Step(bound, f"it buys at a just when it bought at the price {near}", needs)],
        assumed,
    )


def _limit() -> Derivation:
    """Only a sale reveals a reward that is not 0, so only sales from a up count."""
    above, weight = PRICES.elements("above"), Table("weight", VALUATIONS)(v)
    inclusion, reached = total(p(b) * _reveals(valuation), b), buys(valuation, above)
    return Derivation(
        "The 𝒮′ estimator's mean is the lower bound, however it weighs what is never revealed",
        total(D(v) * margin * weight * inclusion, v),
        [
            Step(
                total(D(v) * margin * weight * inclusion * reached, v),
                "lower valuations buy at no logged price from a up",
                ["gap"],
            ),
            Step(
                total(D(v) * margin * reached, v),
                "the others can be revealed, and are weighted correctly",
                ["logging", "logged", "order", "weights"],
            ),
        ],
        {
            "gap": Implies(Ne(p(b), 0), Or(price(b) < price(a), price(b) >= price(above))),
            "logging": p(b) >= 0,
            "logged": p(above) > 0,
            "order": price(a) <= price(above),
            "weights": Implies(inclusion > 0, Eq(weight, 1 / inclusion)),
        },
    )


def _gap(count: int, gap: int) -> Iterator[Derivation]:
    """Prices 1 to `count`, all logged but one, for any logging policy and any population."""
    target, prices = gap + 1, range(1, count + 1)
    process = posted_price(prices, any_logging([other for other in prices if other != target]))
    (mass,) = masses(process).values()
    low, high = target * Add(*mass[target + 1 :]), target * Add(*mass[gap:])
    both = mass[gap] + mass[target]
    misses = []
    for bound, split in ((low, [both, 0]), (high, [0, both])):
        moved: dict[Hashable, list[Expr]] = {None: [*mass[:gap], *split, *mass[target + 1 :]]}
        misses += [
            log_distance(process, {None: mass}, moved),
            (value(process, target, moved) - bound) ** 2,
        ]
    yield Derivation(
        f"With price {target} of {count} unlogged, populations with equal logs attain both bounds",
        Add(*misses, evaluate=False),
        [Step(0, "each squared gap, in a record's probability or from a bound, is 0")],
        sizes=SIZES,
    )
    review = check_estimator(process, target, inclusion_estimator(process, target))
    title = f"With price {target} of {count} unlogged, the 𝒮′ estimator's mean is the lower bound"
    yield replace(mean_is(review, low, title, "the lower bound"), sizes=SIZES)
