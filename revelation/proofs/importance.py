"""IPS: its mean for a random policy, its bias when weights are clipped, and its variance."""

from __future__ import annotations

from sympy import Eq, Implies

from revelation.proofs.derivation import Derivation, Step
from revelation.proofs.language import Max, Min, Table, constants, indicator, total
from revelation.proofs.post import ACTIONS, CONTEXTS, VALUE, D, a, p, r, target, v, x

#: The probability that a random target policy takes action a in context x.
pi = Table("pi", CONTEXTS, ACTIONS)(x, a)
_RANDOM_VALUE = total(D(x, v) * pi * r(v, a), x, v, a)
_LOGGED = p(x, a) > 0


def overlap() -> list[Derivation]:
    return [
        Derivation(
            "Over the actions that can be logged, the mean of r·π(a|x)/p(a|x) is the value",
            total(D(x, v) * p(x, a) * r(v, a) * pi / p(x, a), x, v, a, where=_LOGGED),
            [
                Step(
                    total(D(x, v) * pi * r(v, a), x, v, a, where=_LOGGED), "the propensity cancels"
                ),
                Step(_RANDOM_VALUE, "the target takes no other action", ["overlap", "policy"]),
            ],
            {"overlap": Implies(pi > 0, p(x, a) > 0), "policy": pi >= 0},
        )
    ]


def clipping() -> list[Derivation]:
    cap = constants("cap")
    weight = Min(pi / p(x, a), cap)
    lost = total(D(x, v) * Max(pi - cap * p(x, a), 0) * r(v, a), x, v, a)
    return [
        Derivation(
            "With weights clipped, IPS loses E[r·max(π − cap·p, 0)], so it is never too high",
            total(D(x, v) * p(x, a) * weight * r(v, a), x, v, a, where=_LOGGED),
            [
                Step(
                    total(D(x, v) * Min(pi, cap * p(x, a)) * r(v, a), x, v, a),
                    "multiply the weight by the propensity",
                    ["logging", "policy"],
                ),
                Step(_RANDOM_VALUE - lost, "min(π, c) = π − max(π − c, 0)"),
                Step(
                    _RANDOM_VALUE, "no factor of the loss is negative", ["masses", "rewards"], "<="
                ),
            ],
            {
                "logging": p(x, a) >= 0,
                "policy": pi >= 0,
                "masses": D(x, v) >= 0,
                "rewards": r(v, a) >= 0,
            },
        )
    ]


def variance() -> list[Derivation]:
    propensity, reward = p(x, target), r(v, target)
    estimate = r(v, a) * indicator(target, a) / propensity
    mean = total(D(x, v) * p(x, a) * estimate, x, v, a)
    on_policy = total(D(x, v) * reward**2, x, v) - VALUE**2
    weighting = total(D(x, v) * reward**2 * (1 - propensity) / propensity, x, v)
    return [
        Derivation(
            "One record's IPS estimate has the variance Var r(π) + E[r(π)²·(1 − p(π|x))/p(π|x)]",
            total(D(x, v) * p(x, a) * estimate**2, x, v, a) - mean**2,
            [
                Step(
                    total(D(x, v) * reward**2 / propensity, x, v) - VALUE**2,
                    "the indicator is its own square, and picks out the target",
                    ["positivity"],
                ),
                Step(on_policy + weighting, "1/p = 1 + (1 − p)/p"),
            ],
            {"positivity": propensity > 0},
        ),
        Derivation(
            "That is never less than the variance of logging the target policy itself",
            on_policy + weighting,
            [
                Step(
                    on_policy,
                    "a propensity is a term of a sum that is 1",
                    ["positivity", "logging", "total", "masses"],
                    ">=",
                )
            ],
            {
                "positivity": propensity > 0,
                "logging": p(x, a) >= 0,
                "total": Eq(total(p(x, a), a), 1),
                "masses": D(x, v) >= 0,
            },
        ),
    ]
