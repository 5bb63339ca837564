"""The doubly robust estimator, and exploration scavenging (Langford, Strehl and Wortman 2008)."""

from __future__ import annotations

from itertools import product

from sympy import Add, Eq, Mul, Rational, Symbol

from revelation.identification import identify
from revelation.processes import bandit_feedback
from revelation.proofs.derivation import Derivation, Step
from revelation.proofs.finite import log_distance, value
from revelation.proofs.language import Domain, Table, indicator, total
from revelation.proofs.post import ACTIONS, CONTEXTS, VALUE, D, a, p, r, target, v, x


def doubly_robust() -> list[Derivation]:
    model = Table("model", CONTEXTS, ACTIONS)
    estimate = model(x, target) + indicator(target, a) * (r(v, a) - model(x, a)) / p(x, target)
    direct = model(x, target) * total(p(x, a), a)
    return [
        Derivation(
            "For any model fixed beforehand, the doubly robust estimator's mean is the value",
            total(D(x, v) * p(x, a) * estimate, x, v, a),
            [
                Step(
                    total(D(x, v) * (direct + r(v, target) - model(x, target)), x, v),
                    "the indicator picks out the target's residual",
                    ["positivity"],
                ),
                Step(VALUE, "the model cancels", ["total"]),
            ],
            {"total": Eq(total(p(x, a), a), 1), "positivity": p(x, target) > 0},
        )
    ]


def fixed_schedule() -> list[Derivation]:
    rounds = Domain("rounds")
    t, played, plays = (
        rounds.indices("t"),
        Table("played", rounds, into=ACTIONS),
        Table("T", ACTIONS),
    )
    hit = indicator(played(t), target)
    return [
        Derivation(
            "With a schedule fixed in advance, the mean of Σ r·1[π(x) = aₜ] / T(aₜ) is the value",
            total(D(x, v) * r(v, played(t)) * hit / plays(played(t)), t, x, v),
            [
                Step(
                    total(D(x, v) * r(v, target) / plays(target) * total(hit, t), x, v),
                    "every round draws (x, r) afresh, and counts only where aₜ = π(x)",
                    ["played actions are counted", "target actions are played"],
                ),
                Step(VALUE, "the rounds that count number T(π(x))", ["count"]),
            ],
            {
                "count": Eq(total(indicator(played(t), a), t), plays(a)),
                "played actions are counted": plays(played(t)) > 0,
                "target actions are played": plays(target) > 0,
            },
        )
    ]


def adaptive_schedule() -> list[Derivation]:
    """Two rounds: play the target, and play it again only after a success."""
    rate = Symbol("mu")
    histories = []
    for rewards in product((0, 1), repeat=2):
        counted = rewards[: 1 + rewards[0]]
        probability = Mul(*(rate if reward else 1 - rate for reward in rewards))
        histories.append(probability * Rational(sum(counted), len(counted)))
    return [
        Derivation(
            "Replaying an action only after a success makes the scavenging estimator too low",
            Add(*histories),
            [
                Step(rate - rate * (1 - rate) / 2, "sum over the histories; 3/8 for a fair coin"),
                Step(rate, "the value", ["can succeed", "can fail"], "<"),
            ],
            {"can succeed": rate > 0, "can fail": rate < 1},
            "2 actions and 2 rounds",
        )
    ]


def two_contexts() -> list[Derivation]:
    process = bandit_feedback([0, 1], lambda context: context, contexts=[0, 1])
    policy, sizes = process.policy(lambda context: 1 - context), "2 actions and 2 contexts"
    witness = identify(process, policy).witness
    assert witness is not None
    first, second = (
        {x: [m * process.contexts[x] for m in each[x]] for x in each} for each in witness
    )
    return [
        Derivation(
            "Logging a = x, two populations give every record the same probability",
            log_distance(process, first, second),
            [Step(0, "the squared gaps sum to 0")],
            sizes=sizes,
        ),
        Derivation(
            "They give the policy a = 1 − x different values",
            value(process, policy, first),
            [Step(value(process, policy, second), "exact arithmetic", relation="!=")],
            sizes=sizes,
        ),
    ]
