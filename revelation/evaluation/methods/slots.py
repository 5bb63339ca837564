"""For ads on pages: each reward reweighted by the slots' effects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np

from revelation.errors import InputError
from revelation.estimators.intervals import Estimate, Mean
from revelation.evaluation.ladder import Ladder
from revelation.evaluation.methods.method import Method
from revelation.evaluation.methods.records import Account
from revelation.evaluation.policy_result import PolicyResult
from revelation.evaluation.sums import Question
from revelation.logs.policies import Policy
from revelation.logs.rewards import tally
from revelation.processes.kinds.slates import Ads
from revelation.rewards.slots import SlotFit

_LEAST_PAGES = 20
#: An effect's interval takes it to be at most this many times its estimate, or the first slot's.
_MOST_EFFECT = 10


class Slots(Method):
    name = "slot reweighting"

    @cached_property
    def _fit(self) -> SlotFit:
        if (pages := round(tally(self.log).units)) < _LEAST_PAGES:
            raise InputError(
                f"Slot effects need at least {_LEAST_PAGES} independent pages, not {pages}."
            )
        return self.log.once(SlotFit.learn)

    def outcomes(self, policies: int) -> SlotFit:
        return self._fit

    def question(self, policy: Policy) -> Question:
        fit, choice = self._fit, self.log.revelation.choice
        slopes = self.log.parts.sum(
            lambda part: fit.at(part).derivatives(choice(part, policy).slot)
        )
        return Question(replace(policy, totals=tuple(slopes)))

    def account(self, ladders: Sequence[Ladder], results: Sequence[PolicyResult]) -> Account:
        names = (f"{slot:g}" for slot in self._fit.strata.slots)
        effects = dict(zip(names, self._effects(), strict=True))
        listed = ", ".join(f"{e.estimate:.2f}" if e else "unknown" for e in effects.values())
        assumptions = (
            "an ad that keeps its slot keeps its reward, and rewards lie in their range.",
            "also, a reward is a slot's effect times the ad's quality, and an ad's slot says "
            "nothing of its quality beyond the features.",
            "the reweighted reward for each ad shown. For a bounded policy it is only the middle "
            "of the sharp bounds.",
        )
        diagnostics = {
            "slot_effects": {name: effect and asdict(effect) for name, effect in effects.items()},
            "reward_range": list(self.log.revelation.reward_range),
        }
        return Account(assumptions, [f"The slots' effects, from the first: {listed}."], diagnostics)

    def _effects(self) -> list[Estimate | None]:
        """Relative to the first slot. An interval allows for one more click than was seen."""
        fit = self._fit
        clicks = max(fit.clicks[:, 0].sum() / self.log.revelation.reward_range[1], 1)

        def moments(part: Ads) -> list[Any]:
            effects = fit.at(part)
            slopes = np.eye(len(fit.effects))[1:] * fit.shown.sum()
            return [part.moments(effects.influence(line)) for line in slopes]

        estimates: list[Estimate | None] = [Estimate(1.0, 1.0, 1.0)]
        for effect, error in zip(fit.effects[1:], self.log.parts.sum(moments), strict=True):
            most = _MOST_EFFECT * max(effect, 1.0)
            mean = Mean(effect, error.averaged().variance, 1 / (most * clicks), 0.0, most)
            estimates.append(None if np.isnan(effect) else mean.interval(self.level))
        return estimates
