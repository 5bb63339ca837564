"""The three derivations of Mineiro's post, line by line, with the positivity that they need.

Reward vectors and revealed sets are members of domains of any size: r(v, a) is vector v's reward
for action a, and member(s, a) says whether set s contains a.
"""

from __future__ import annotations

from sympy import Eq, Matrix, Rational

from revelation.identification import check_estimator
from revelation.processes import posted_price
from revelation.proofs.derivation import Derivation, Step
from revelation.proofs.finite import value
from revelation.proofs.language import Domain, Table, indicator, total

CONTEXTS, ACTIONS = Domain("contexts"), Domain("actions")
VECTORS, SETS = Domain("reward vectors"), Domain("revealed sets")
x, a, v, s = CONTEXTS.indices("x"), ACTIONS.indices("a"), VECTORS.indices("v"), SETS.indices("s")
D, r = Table("D", CONTEXTS, VECTORS), Table("r", VECTORS, ACTIONS)
p, member = Table("p", CONTEXTS, ACTIONS), Table("member", SETS, ACTIONS, binary=True)
target = Table("pi", CONTEXTS, into=ACTIONS)(x)
VALUE = total(D(x, v) * r(v, target), x, v)

q = Table("q", CONTEXTS, ACTIONS, VECTORS, SETS)
inclusion = Table("inclusion", CONTEXTS, VECTORS)(x, v)
_REVEALED = total(p(x, a) * total(q(x, a, v, s) * member(s, target), s), a)


def one_action() -> list[Derivation]:
    estimate = r(v, target) * indicator(target, a) / p(x, target)
    weight = r(v, target) / p(x, target)
    return [
        Derivation(
            "S: the mean of r(π)·1[π = a] / p(π|x) is the value",
            total(D(x, v) * p(x, a) * estimate, x, v, a),
            [
                Step(
                    total(D(x, v) * total(p(x, a) * estimate, a), x, v),
                    "draw (x, r), then a",
                    ["positivity"],
                ),
                Step(
                    total(D(x, v) * weight * total(p(x, a) * indicator(target, a), a), x, v),
                    "take out what does not depend on a",
                ),
                Step(VALUE, "the indicator's mean is p(π|x)"),
            ],
            {"positivity": p(x, target) > 0},
        )
    ]


def independent_set() -> list[Derivation]:
    propensity, included = Table("p", CONTEXTS, SETS)(x, s), Table("inclusion", CONTEXTS)(x)
    estimate = r(v, target) * member(s, target) / included
    revealed = total(propensity * member(s, target), s)
    return [
        Derivation(
            "𝒮: the mean of r(π)·1[π ∈ 𝒜] / p(π ∈ 𝒜|x) is the value",
            total(D(x, v) * propensity * estimate, x, v, s),
            [
                Step(
                    total(D(x, v) * total(propensity * estimate, s), x, v),
                    "draw (x, r), then 𝒜",
                    ["positivity"],
                ),
                Step(
                    total(D(x, v) * r(v, target) / included * revealed, x, v),
                    "take out what does not depend on 𝒜",
                ),
                Step(VALUE, "the indicator's mean is p(π ∈ 𝒜|x)", ["inclusion"]),
            ],
            {"inclusion": Eq(revealed, included), "positivity": included > 0},
        )
    ]


def dependent_set() -> list[Derivation]:
    estimate = r(v, target) * member(s, target) / inclusion
    nested = total(p(x, a) * total(q(x, a, v, s) * estimate, s), a)
    return [
        Derivation(
            "𝒮′: the mean of r(π)·1[π ∈ 𝒜] / p(π ∈ 𝒜|x, r) is the value",
            total(D(x, v) * p(x, a) * q(x, a, v, s) * estimate, x, v, a, s),
            [
                Step(total(D(x, v) * nested, x, v), "draw (x, r), then a, then 𝒜", ["positivity"]),
                Step(
                    total(D(x, v) * r(v, target) / inclusion * _REVEALED, x, v),
                    "take out what depends on neither a nor 𝒜",
                ),
                Step(VALUE, "the indicator's mean is p(π ∈ 𝒜|x, r)", ["inclusion"]),
            ],
            {"inclusion": Eq(_REVEALED, inclusion), "positivity": inclusion > 0},
        )
    ]


def marginal_inclusion() -> list[Derivation]:
    share, given = Table("D", CONTEXTS)(x), Table("D_given", CONTEXTS, VECTORS)(x, v)
    marginal, w = Table("marginal", CONTEXTS)(x), VECTORS.indices("w")
    typical = total(given.subs(v, w) * r(w, target), w)
    reward = r(v, target)
    estimate = reward * member(s, target) / marginal
    covariance = total(given * (reward - typical) * (inclusion - marginal), v)
    general = Derivation(
        "With p(π ∈ 𝒜|x) in place of p(π ∈ 𝒜|x, r), the bias is "
        "E[Cov(r(π), p(π ∈ 𝒜|x, r) | x) / p(π ∈ 𝒜|x)]",
        total(share * given * p(x, a) * q(x, a, v, s) * estimate, x, v, a, s)
        - total(share * given * reward, x, v),
        [
            Step(
                total(share * given * reward * (inclusion - marginal) / marginal, x, v),
                "average over a and 𝒜",
                ["positivity", "inclusion"],
            ),
            Step(
                total(share * covariance / marginal, x),
                "a centred factor lets the other be centred",
                ["marginal", "total"],
            ),
        ],
        {
            "total": Eq(total(given, v), 1),
            "inclusion": Eq(_REVEALED, inclusion),
            "marginal": Eq(total(given * inclusion, v), marginal),
            "positivity": marginal > 0,
        },
    )
    process = posted_price([10, 20, 30])
    population = {None: [Rational(n, 10) for n in (2, 3, 4, 1)]}
    average = Matrix(process.inclusion_probability(20)).dot(population[None])
    review = check_estimator(process, 20, lambda _, shown, rs: rs[20] * (20 in shown) / average)
    assert review.estimator is not None
    example = Derivation(
        "Example: the bias is not 0 at the middle of three equally likely posted prices",
        review.estimator.mean(population) - value(process, 20, population),
        [Step(0, "exact arithmetic", relation="!=")],
        sizes="3 actions",
    )
    return [general, example]
