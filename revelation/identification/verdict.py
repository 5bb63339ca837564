"""Whether the logs determine a target in every population that the assumptions allow.

They do just when no shift of mass that keeps the logs, and stays among those populations, moves any
of the means on which the target depends. A quantile's must also be moved across its share.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.identification.conditions import Signs
from revelation.identification.feasible import Feasible
from revelation.processes import Process
from revelation.processes.algebra import blind_direction, reduced
from revelation.processes.exact import expression, floats
from revelation.processes.functionals import ROUNDING, Functional, QuantileOf, Ratios
from revelation.processes.records import Channel, Row


class Blind(NamedTuple):
    """A shift of mass that no record shows, and the change that it makes in a part's mean."""

    part: Array
    shift: Row
    change: sp.Expr
    #: Two populations, for a quantile that moves only where they are on a boundary.
    pair: Array | None = None


class Verdict:
    """`blocks` are the contexts' channels; or one for them all, where assumptions join them."""

    def __init__(self, process: Process, functional: Functional, assumed: Feasible | None) -> None:
        self.process, self.functional, self.assumed = process, functional, assumed
        self.blocks: Mapping[Hashable, Channel] = process.channels
        if assumed:
            _, possible, zero = assumed.interior
            known = [{int(at): sp.S.One} for at in np.flatnonzero(possible == 0)]
            known += [sparse_row(function) for function in zero]
            self.blocks = {None: Channel.joint(list(process.channels.values()), known)}
            self.functional = _simplified(functional, assumed, known)
        parts = self.functional.parts.values()
        blind = {key: self._first_blind(key, parts) for key in self.blocks}
        #: Whether each part has an unbiased estimator.
        self.estimable = not any(blind.values())
        if assumed and isinstance(self.functional, QuantileOf):
            blind = {None: self._first_crossing(self.functional, assumed)}
        self.blind = {key: each for key, each in blind.items() if each}

    def split(self, function: Array) -> dict[Hashable, list[sp.Expr]]:
        """A function of the context and the type, by block."""
        return dict(zip(self.blocks, function.reshape(len(self.blocks), -1).tolist(), strict=True))

    @property
    def contexts(self) -> list[Hashable]:
        """Those in which the target is not identified."""
        if not self.assumed or not self.blind:
            return list(self.blind)
        masks = np.eye(len(self.process.contexts), dtype=int)[:, :, None].astype(object)
        return [
            x
            for x, mask in zip(self.process.contexts, masks, strict=True)
            if self._first_blind(None, (part * mask for part in self.functional.parts.values()))
        ]

    def witness(self, signs: Signs) -> tuple[Any, Any]:
        """Exact for a plain mean with no assumptions, and else in floats."""
        exact = self.functional.linear is not None and not self.assumed
        first, second = self._exact_pair(signs) if exact else map(self._named, self._rounded_pair())
        return self.process.plain(first), self.process.plain(second)

    def _named(self, joint: Array) -> dict[Hashable, Any]:
        """Each context's population. One that a table lacks is left even."""
        masses = np.where(joint.sum(axis=1, keepdims=True) > 0, np.maximum(joint, 0), 1)
        shares = masses / masses.sum(axis=1)[:, None]
        return dict(zip(self.process.contexts, shares.tolist(), strict=True))

    def _first_blind(self, key: Hashable, parts: Any) -> Blind | None:
        for part in parts:
            if direction := blind_direction(self.blocks[key], self.split(part)[key]):
                return Blind(part, *direction)
        return None

    def _first_crossing(self, quantile: QuantileOf, assumed: Feasible) -> Blind | None:
        """A part that reaches the share only at its greatest may be known wherever it does."""
        for part in quantile.parts.values():
            if blind := self._first_blind(None, [part]):
                excess = float(quantile.share) - floats(part)
                if assumed.ends(excess)[0] < -ROUNDING:
                    return blind
                if (pair := assumed.straddling(self.blocks[None].numeric, excess)) is not None:
                    return blind._replace(pair=pair)
        return None

    def _exact_pair(self, signs: Signs) -> list[dict[Hashable, Any]]:
        """The shift's negative part, and its positive part. The other contexts need only agree."""
        context, (_, shift, change, _) = next(iter(self.blind.items()))
        sizes = {at: signs.absolute(mass) for at, mass in shift.items()}
        total, types = sp.expand(sp.Add(*sizes.values())), range(len(self.process.types))
        rest, pair = [sp.Integer(at == 0) for at in types], []
        for sign in (1, -1) if change.is_negative else (-1, 1):
            moved = [sp.expand(sizes.get(v, 0) + sign * shift.get(v, 0)) / total for v in types]
            pair.append({x: moved if x == context else rest for x in self.blocks})
        return pair

    def _rounded_pair(self) -> Iterable[Array]:
        """Steps both ways along the shift, from a population that is clear of the boundary."""
        process, functional = self.process, self.functional
        allowed = self.assumed or Feasible.of(len(process.types), process.contexts, None)
        key, (part, shift, _, pair) = next(iter(self.blind.items()))
        if pair is not None:
            return pair
        direction = np.zeros((len(self.blocks), self.blocks[key].types))
        direction[list(self.blocks).index(key), list(shift)] = floats(list(shift.values()))
        direction, centre = direction.reshape(allowed.shape), allowed.interior[0]
        if isinstance(functional, QuantileOf):  # Start where the quantile is about to move.
            excess = float(functional.share) - floats(part)
            own = np.sum(excess * centre)
            far = allowed.least(excess if own > 0 else -excess)
            centre = centre + (far - centre) * (own and own / (own - np.sum(excess * far)))
        else:  # At a symmetric population, the changes in a ratio's two parts could cancel.
            random = np.random.default_rng(0)
            corners = [allowed.least(random.normal(size=allowed.shape)) for _ in range(3)]
            centre = np.average(np.array([centre, *corners]), axis=0, weights=random.random(4))
        below = allowed.rows(allowed.below)[:, :-1]
        slack = np.append(centre, -below @ centre.ravel())
        speed = np.abs(np.append(direction, below @ direction.ravel()))
        moving = speed > 1e-12 * speed.max()
        step = direction * np.min(slack[moving] / speed[moving]) / 2
        return sorted(
            np.maximum([centre - step, centre + step], 0),
            key=lambda m: functional.combined(functional.means(m)),
        )


def sparse_row(function: Array) -> Row:
    return {at: value for at, value in enumerate(function.flat) if value != 0}


def _simplified(functional: Functional, assumed: Feasible, known: list[Row]) -> Functional:
    """The same function of the assumed populations, with no part that they make idle."""
    if isinstance(functional, QuantileOf):
        low, high = (expression(end, "A quantile") for end in assumed.bounds(functional))
        return QuantileOf(np.clip(functional.values, low, high), functional.share)
    assert isinstance(functional, Ratios)
    if functional.ratios:
        with suppress(InputError):  # Several ratios have no bounds without a table.
            low, high = assumed.bounds(functional)
            if low == high:
                return Ratios(np.full(assumed.shape, expression(low, "A mean"), object))
    return functional.among(assumed.interior[1]).knowing(partial(_fixed, known))


def _fixed(known: list[Row], function: Array) -> sp.Expr | None:
    """Its mean, if means that are known to be 0 fix it. Then it is a constant plus their mix."""
    # One more column holds each row's mean.
    rows = [*known, dict.fromkeys(range(function.size + 1), sp.S.One)]
    echelon, rest = reduced(rows, function.size + 1), sparse_row(function)
    for pivot, row in echelon.items():
        if weight := rest.get(pivot):
            rest |= {at: rest.get(at, 0) - weight * entry for at, entry in row.items()}
    mean = -rest.pop(function.size, sp.S.Zero)
    return None if function.size in echelon or any(rest.values()) else mean
