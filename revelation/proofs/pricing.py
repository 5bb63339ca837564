"""What posted prices and auctions allow.

The general derivations take the order of prices from named assumptions about buys(v, b), which
is 1 when valuation v is at least price b. The others are written out from the catalogue's
processes, for stated sizes, and assume nothing about the order.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace

from sympy import Add, Eq, Expr, Ne, Rel, Symbol

from revelation.identification import check_estimator, inclusion_estimator
from revelation.processes import posted_price, second_price_auction
from revelation.proofs.derivation import Derivation, Step
from revelation.proofs.finite import any_logging, log_distance, masses, mean_is, value
from revelation.proofs.language import Domain, Table, indicator, total
from revelation.proofs.terms import divisors

COUNTS, SIZES = range(2, 6), "2 to 5 actions"
PRICES, VALUATIONS = Domain("actions"), Domain("valuations")
b, c = PRICES.indices("b c")
v, a = VALUATIONS.indices("v"), PRICES.elements("a")
p, D = Table("p", PRICES), Table("D", VALUATIONS)
buys = Table("buys", VALUATIONS, PRICES, binary=True)
margin = Symbol("margin")

# Any estimator is two tables: its value after a sale at b, and after a refusal.
sold, refused = Table("sold", PRICES), Table("refused", PRICES)
at, under = Table("at", PRICES, into=VALUATIONS), Table("under", PRICES, into=VALUATIONS)


def _mean(valuation: Expr) -> Expr:
    return total(p(b) * (buys(valuation, b) * sold(b) + (1 - buys(valuation, b)) * refused(b)), b)


_UNBIASED = {
    "neighbours": Eq(buys(at(c), b), buys(under(c), b) + indicator(c, b)),
    "unbiased": Eq(_mean(v), margin * buys(v, a)),
}


def not_computable() -> list[Derivation]:
    first, second = PRICES.elements("b1 b2")
    lower, higher = VALUATIONS.elements("v1 v2")
    above, inclusion = Table("not_under_a", PRICES, binary=True), Table("inclusion", VALUATIONS)
    return [
        Derivation(
            "Let b1 < b2 be the lowest logged prices from a up. Valuations v1 = b1 and v2 = b2 "
            "both buy at b1, which is one record, yet their 𝒮′ estimates differ",
            margin / inclusion(lower) - margin / inclusion(higher),
            [
                Step(
                    margin / p(first) - margin / (p(first) + p(second)),
                    "a is revealed by a sale at any price from a up to the valuation",
                    ["inclusion", "v1", "v2", "b1 is logged", "b2 is logged"],
                ),
                Step(margin * p(second) / (p(first) * (p(first) + p(second))), "one fraction"),
                Step(0, "no factor is 0", ["margin"], "!="),
            ],
            {
                "v1": Eq(p(b) * above(b) * buys(lower, b), p(b) * indicator(b, first)),
                "v2": Eq(
                    p(b) * above(b) * buys(higher, b),
                    p(b) * (indicator(b, first) + indicator(b, second)),
                ),
                "inclusion": Eq(inclusion(v), total(p(b) * above(b) * buys(v, b), b)),
                "b1 is logged": p(first) > 0,
                "b2 is logged": p(second) > 0,
                "margin": Ne(margin, 0),
            },
        ),
        *(_two_estimates(count, price) for count in COUNTS for price in range(1, count)),
    ]


def _two_estimates(count: int, price: int) -> Derivation:
    """Prices 1 to `count`, under any logging policy that can offer the target and the next."""
    prices = range(1, count + 1)
    process = posted_price(prices, any_logging(prices))
    review = check_estimator(process, price, inclusion_estimator(process, price))
    sale = review.table[process.record(price, {lower: lower for lower in prices[:price]})]
    logged = {f"{at} is logged": process.logging[at] > 0 for at in (price, price + 1)}
    return Derivation(
        f"A sale at price {price} of {count} has one estimate at that valuation, and another above",
        sale[price],
        [Step(sale[price + 1], "the higher valuation reveals it more often", list(logged), ">")],
        logged,
        SIZES,
    )


def second_price() -> list[Derivation]:
    markets = Domain("market prices")
    m, above = markets.indices("m"), Table("not_under_a", PRICES, binary=True)(b)
    wins, surplus = Table("wins", PRICES, markets, binary=True), Table("surplus", markets)(m)
    inclusion = Table("inclusion", markets)(m)
    revealed = wins(b, m) + (1 - wins(b, m)) * above
    return [
        Derivation(
            "In a second-price auction the 𝒮′ estimate is 0 after any loss, and after a win it "
            "depends only on the market price m, which the win shows",
            surplus * wins(a, m) * revealed / inclusion,
            [
                Step(
                    wins(b, m) * surplus * wins(a, m) / inclusion,
                    "a loss reveals a only where a loses too",
                    ["order", "positivity"],
                )
            ],
            {
                "order": Eq(above * wins(a, m) * wins(b, m), above * wins(a, m)),
                "positivity": inclusion > 0,
            },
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


def _outcome_effect(price: Expr) -> list[Step]:
    """From p(price)·(sold − refused) to margin·1[price = a], by comparing neighbours."""
    return [
        Step(
            _mean(at(price)) - _mean(under(price)),
            "the valuations at and just under a price differ only there",
            ["neighbours"],
        ),
        Step(
            margin * (buys(at(price), a) - buys(under(price), a)),
            "the mean is right for both",
            ["unbiased"],
        ),
        Step(margin * indicator(price, a), "neighbours again", ["neighbours"]),
    ]


def only_ips() -> list[Derivation]:
    logged, nobody = PRICES.elements("j"), VALUATIONS.elements("v0")
    bought = Symbol("bought")
    steps = [
        replace(s, line=refused(logged) + bought * s.line / p(logged))
        for s in _outcome_effect(logged)
    ]
    steps[0] = replace(steps[0], needs=[*steps[0].needs, "j is logged"])
    return [
        Derivation(
            "At each logged price j, an unbiased estimator is IPS plus refused(j), sale or not",
            bought * sold(logged) + (1 - bought) * refused(logged),
            steps,
            {**_UNBIASED, "j is logged": p(logged) > 0},
        ),
        Derivation(
            "That extra term has mean 0",
            total(p(b) * refused(b), b),
            [
                Step(
                    _mean(nobody),
                    "it is all that a customer who never buys is given",
                    ["v0 never buys"],
                ),
                Step(margin * buys(nobody, a), "the mean is right for that customer", ["unbiased"]),
                Step(0, "who does not buy at a", ["v0 never buys"]),
            ],
            {"v0 never buys": Eq(buys(nobody, b), 0), "unbiased": _UNBIASED["unbiased"]},
        ),
    ]


def unlogged_price() -> list[Derivation]:
    impossible = Derivation(
        "If a is never logged, an unbiased estimator exists only where the margin is 0",
        0,
        [
            Step(p(a) * (sold(a) - refused(a)), "a is never logged", ["unlogged"]),
            *_outcome_effect(a),
        ],
        {"unlogged": Eq(p(a), 0), **_UNBIASED},
    )
    written_out = (d for count in COUNTS for gap in range(count) for d in _gap(count, gap))
    return [impossible, *_bound("lower", ">="), *_bound("upper", "<="), _limit(), *written_out]


def _bound(side: str, relation: str) -> Iterator[Derivation]:
    """The demand at the next logged price bounds the value, and some population attains it."""
    near, moved = (
        PRICES.elements("above" if side == "lower" else "below"),
        Table("moved", VALUATIONS, into=VALUATIONS)(v),
    )
    bound = margin * total(D(v) * buys(v, near), v)
    yield Derivation(
        f"The demand at the nearest logged price {near} a gives the {side} bound",
        margin * total(D(v) * buys(v, a), v),
        [Step(bound, "demand never rises with the price", ["order", "masses", "margin"], relation)],
        {
            "order": Rel(buys(v, a), buys(v, near), relation),
            "masses": D(v) >= 0,
            "margin": margin >= 0,
        },
    )
    assumed = {
        "moved within its gap": Eq(p(b) * buys(moved, b), p(b) * buys(v, b)),
        "moved to the end": Eq(buys(moved, a), buys(v, near)),
    }
    end = "bottom" if side == "lower" else "top"
    yield Derivation(
        f"Moving each valuation to the {end} of its gap between logged prices keeps the logs",
        total(D(v) * p(b) * buys(moved, b), v),
        [
            Step(
                total(D(v) * p(b) * buys(v, b), v),
                "no logged answer changes",
                ["moved within its gap"],
            )
        ],
        assumed,
    )
    yield Derivation(
        f"The moved population attains the {side} bound",
        margin * total(D(v) * buys(moved, a), v),
        [Step(bound, f"it buys at a just when it buys at the price {near}", list(assumed))],
        assumed,
    )


def _limit() -> Derivation:
    """Only a sale reveals a reward that is not 0, so only sales from a up count."""
    reached, missed = Domain("valuations from the next logged price up"), Domain("lower valuations")
    high, low = reached.indices("v"), missed.indices("w")
    inclusion = Table("inclusion", reached)(high)
    mass, other = Table("D", reached)(high), Table("D", missed)(low)
    sale, lower_sale = (Table("sale_from_a_up", d, PRICES, binary=True) for d in (reached, missed))
    counted = total(mass * p(b) * sale(high, b) * margin / inclusion, high, b)
    return Derivation(
        "The 𝒮′ estimator's mean is the lower bound, however it weighs what is never revealed",
        counted + total(other * p(b) * lower_sale(low, b) * Table("weight", missed)(low), low, b),
        [
            Step(
                counted, "lower valuations buy at no logged price from a up", ["gap", "positivity"]
            ),
            Step(margin * total(mass, high), "the others are weighted correctly", ["inclusion"]),
        ],
        {
            "gap": Eq(p(b) * lower_sale(low, b), 0),
            "inclusion": Eq(total(p(b) * sale(high, b), b), inclusion),
            "positivity": inclusion > 0,
        },
    )


def _gap(count: int, gap: int) -> Iterator[Derivation]:
    """Prices 1 to `count`, all logged but one, for any logging policy and any population."""
    price, prices = gap + 1, range(1, count + 1)
    process = posted_price(prices, any_logging([other for other in prices if other != price]))
    (mass,) = masses(process).values()
    low, high = price * Add(*mass[price + 1 :]), price * Add(*mass[gap:])
    both = mass[gap] + mass[price]
    misses = []
    for bound, split in ((low, [both, 0]), (high, [0, both])):
        moved: dict[Hashable, list[Expr]] = {None: [*mass[:gap], *split, *mass[price + 1 :]]}
        misses += [
            log_distance(process, {None: mass}, moved),
            (value(process, price, moved) - bound) ** 2,
        ]
    yield Derivation(
        f"With price {price} of {count} unlogged, populations with equal logs attain both bounds",
        Add(*misses, evaluate=False),
        [Step(0, "each squared gap, in a record's probability or from a bound, is 0")],
        sizes=SIZES,
    )
    review = check_estimator(process, price, inclusion_estimator(process, price))
    title = f"With price {price} of {count} unlogged, the 𝒮′ estimator's mean is the lower bound"
    yield replace(mean_is(review, low, title, "the lower bound"), sizes=SIZES)
