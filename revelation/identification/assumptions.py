"""Assumptions as restrictions on a population: what they rule out, and how much rests on each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp
from scipy.sparse import csr_array, hstack

from revelation.arrays import Array
from revelation.display import Block, Grid, Typeset
from revelation.errors import InputError
from revelation.identification.feasible import Feasible
from revelation.processes import Process
from revelation.processes.exact import expression, floats, listed
from revelation.processes.functionals import ROUNDING, Functional, Ratios
from revelation.processes.implications import Inequality, broken, simplified
from revelation.processes.programs import minimum
from revelation.processes.records import Channel, mean
from revelation.processes.tallies import Rates
from revelation.processes.targets import Assumption

MOST_ASSUMPTIONS = 2_000
#: The limits at which bounds are shown by default, and the halvings that find a change of sign.
_SHOWN, _HALVINGS = 11, 32
#: A price on each weight of a broken inequality, which keeps out records that it does not need.
_THRIFT = 1e-9


def assumptions(given: Any) -> tuple[Assumption, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    if given is None or (several and isinstance(given, Sequence) and not given):
        return ()
    each = listed(given, "assumptions", MOST_ASSUMPTIONS) if several else (given,)
    for other in (other for other in each if not isinstance(other, Assumption)):
        raise InputError(
            f"assume takes comparisons of means, such as rv.mean(f) <= 0.01, not {other!r}."
        )
    return each


def restricted(feasible: Feasible, process: Process, assume: Iterable[Assumption]) -> Feasible:
    """Plain means come first, since they may fix the denominators of the others."""
    pairs = [(each.mean.on(process.types, list(process.contexts)), each) for each in assume]
    for function, each in sorted(pairs, key=lambda pair: len(pair[0].ratios)):
        feasible = feasible.assuming(function, each.relation, each.limit)
    return feasible


def breaks(process: Process, joint: Array, assumption: Assumption) -> bool:
    """Whether a population breaks it. What is assumed of nobody is not broken."""
    function = assumption.mean.on(process.types, list(process.contexts))
    means = function.means(floats(joint))
    if not all(means[2::2]):
        return False
    gap = function.combined(means) - float(assumption.limit)
    excess = {"≤": gap, "≥": -gap, "=": abs(gap)}[assumption.relation]
    return bool(excess > ROUNDING * max(map(abs, [1, *means])))


def violation(table: Rates, assumed: Feasible, assume: Sequence[Assumption]) -> Inequality:
    """What a table that fits no population breaks: of the process alone, if it breaks any."""
    for record, rate in table.impossible.items():
        return Inequality({record: sp.S.One}, sp.S.Zero, observed=float(rate))
    for x, channel in table.channels.items():
        if channel.records and (inequality := broken(channel, table.rates[x])):
            return inequality
    premises = list(map(repr, assume))
    premises += ["the table's probability of each condition"] * bool(assumed.relied_on)
    return replace(_separating(table, assumed), assuming=" and ".join(premises))


def _separating(table: Rates, assumed: Feasible) -> Inequality:
    """Farkas's certificate: weights w in [0, 1] whose mean in the table exceeds any that the
    assumptions allow by as much as possible."""
    joint = Channel.joint(list(table.channels.values()))
    rates = [rate for own in table.rates.values() for rate in own]
    shares = [table.shares[record.context] for record in joint.records]
    free, signed = (
        hstack([assumed.equations.T, assumed.rows(assumed.zero).T]),
        assumed.rows(assumed.below).T,
    )
    # On the assumed cone, w·Q·m ≤ b·s follows where some multipliers make each column so.
    records = hstack([joint.numeric, csr_array((len(rates), 1))]).T
    limit = csr_array(np.append(np.zeros(joint.types), -1)[:, None])
    others = 1 + free.shape[1]
    solution = minimum(
        np.r_[_THRIFT - floats(rates) * floats(shares), 1, np.zeros(others - 1 + signed.shape[1])],
        A_ub=hstack([records, limit, free, -signed]),
        b_ub=np.zeros(joint.types + 1),
        bounds=[(0, 1)] * len(rates) + [(None, None)] * others + [(0, None)] * signed.shape[1],
    )
    chosen = simplified(solution[: len(rates)])
    totals = joint.numeric.T @ floats([chosen.get(o, 0) for o in range(len(rates))])
    most = expression(assumed.ends(totals.reshape(assumed.shape))[1], "A limit")
    weights = {o: weight * shares[o] for o, weight in chosen.items()}
    named = {joint.records[o]: weight for o, weight in weights.items()}
    return Inequality(named, most, observed=float(mean(weights, rates)))


@dataclass(frozen=True, repr=False)
class Relaxation(Typeset):
    """The bounds at each of some `limits` of one assumption; None where no population fits."""

    assumption: Assumption
    limits: list[float]
    bounds: list[tuple[float, float] | None]
    #: The target's sign, 1 or −1, at the tightest limit that fits the table; 0 if that is open.
    sign: int
    #: The limit at which the bounds first reach 0; None if they never do, or always do.
    flips_at: float | None

    @classmethod
    def of(
        cls,
        others: Feasible,
        function: Ratios,
        assumption: Assumption,
        target: Functional,
        limits: Any,
    ) -> Relaxation:
        """`others` holds every other assumption, and `function` is this one's mean."""
        if assumption.relation == "=":
            raise InputError(f"To relax {assumption}, write it with <= or >=.")
        if others.empty:
            raise InputError("No population fits the table even without this assumption.")
        tightest, loosest = others.bounds(function)[:: 1 if assumption.relation == "≤" else -1]

        def bounds(limit: float) -> tuple[float, float] | None:
            within = others.assuming(function, assumption.relation, expression(limit, "A limit"))
            return None if within.empty else within.bounds(target)

        def sign(limit: float) -> int:
            low, high = bounds(limit) or (0, 0)
            return (low > 0) - (high < 0)

        # A hair past the tightest limit, so that rounding cannot leave no population.
        inside = tightest + ROUNDING * (loosest - tightest)
        first, flips_at = sign(inside), None
        if first and not sign(loosest):
            outside = loosest
            for _ in range(_HALVINGS):
                middle = (inside + outside) / 2
                inside, outside = (middle, outside) if sign(middle) else (inside, middle)
            flips_at = outside
        if limits is None:
            limits = dict.fromkeys(np.linspace(tightest, loosest, _SHOWN).tolist())
        shown = floats([expression(t, "A limit") for t in listed(limits, "limits", 1_000)]).tolist()
        return cls(assumption, shown, list(map(bounds, shown)), first, flips_at)

    def document(self) -> Iterator[Block]:
        yield f"The sharp bounds when {self.assumption.mean} {self.assumption.relation} limit:"
        yield Grid(
            ["limit", "low", "high"],
            (
                [f"{limit:.6g}", *([f"{end:.6g}" for end in ends] if ends else ["none fits", ""])]
                for limit, ends in zip(self.limits, self.bounds, strict=True)
            ),
        )
        sign = "positive" if self.sign > 0 else "negative"
        if not self.sign:
            yield "The bounds hold 0 at every limit that fits the table."
        elif self.flips_at is None:
            yield f"The value is {sign} at every limit, and so without this assumption."
        else:
            yield f"The value is {sign} until the limit reaches {self.flips_at:.6g}."
