"""Which actions each customer of a general log could have been given, and how likely each was."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.logs.actions import SLACK, Probabilities
from revelation.logs.batch import pick
from revelation.logs.folds import Folds
from revelation.logs.log import Log, design_effect
from revelation.logs.rewards import Rewards, Tally, tally
from revelation.logs.roles import Roles
from revelation.propensities import wording
from revelation.propensities.claims import Claims
from revelation.propensities.classifier import CrossFitted
from revelation.propensities.evidence import ENOUGH, FINDING
from revelation.propensities.model import Model, learn_actions
from revelation.propensities.protocol import ActionSet, Source
from revelation.propensities.rows import Rows
from revelation.tables.parts import add

#: The default τ is the lesser of this, and that share of an even chance.
_THRESHOLD, _OF_EVEN = 0.01, 0.05

Predict = Callable[[Rewards], Probabilities]


def action_model(log: Log[Any, Rewards]) -> Model:
    """For `log.once`, since it depends on no option."""
    actions, totals = len(log.revelation.actions), tally(log)
    draws = log.parts.sum(lambda part: isinstance(part.owner, slice) and not part.thinned, min)
    effect = totals.customers / totals.units
    if draws:
        effect = design_effect(log, lambda part: part.action.astype(float))
    claims = replace(Claims.of(log.roles, draws), listed=_is_stated(log))
    if log.roles.features:
        sample = _rows(log.sample.rows, log.sample.weight / effect)
        return learn_actions(
            sample, lambda f: log.parts.sum(partial(_summed, f, effect)), claims, actions
        )
    # With no features, each action's count and the mean of its log propensity say everything.
    code, propensity = np.flatnonzero(totals.times), None
    if totals.most_propensity.any():
        logs = log.parts.sum(partial(_log_propensities, actions))
        propensity = np.exp(logs[code] / totals.times[code])
    rows = Rows(pl.DataFrame(), code, totals.times[code] / effect, propensity)
    return learn_actions(rows, lambda term: term(rows), claims, actions)


def _log_propensities(actions: int, part: Rewards) -> Array:
    assert part.propensity is not None
    return part.by_action(part.count[part.owner] * np.log(part.propensity), actions)


def _rows(batch: Rewards, weight: Array) -> Rows:
    owner = batch.owner
    return Rows(pick(batch.features, owner), batch.action, weight[owner], batch.propensity)


def _summed(term: Callable[[Rows], Any], effect: float, part: Rewards) -> Any:
    return reduce(add, (term(_rows(rows, rows.count / effect)) for _, rows in part.blocks()))


def _is_stated(log: Log[Any, Rewards]) -> bool:
    return log.parts.sum(lambda part: part.logging is not None, min)


@dataclass(frozen=True, eq=False)
class ActionLogging:
    """What a general log says of its logging policy."""

    source: Source
    model: Model
    #: Each action's probability; with recorded propensities, only whether it was possible.
    predict: Predict
    #: τ: an estimated propensity under this counts as impossible.
    threshold: float = 0.0

    @classmethod
    def learn(
        cls,
        log: Log[Any, Rewards],
        folds: Callable[[], Folds],
        threshold: float | None = None,
        classifier: Any = None,
    ) -> ActionLogging:
        model, actions = log.once(action_model), len(log.revelation.actions)
        shares = np.pad(model.chances.table(), ((0, 0), (0, 1)))
        if "propensity" in model.upheld:
            if _is_stated(log):
                return cls("known", model, _stated)
            source, each = _recorded(tally(log), log.parts.sum(_is_single, min))
            predict = partial(_by_stratum, model, shares > 0) if each is None else _always(each)
            return cls(source, model, predict)
        if model.rule:
            return cls("estimated", model, _always(np.append(np.ones(actions), 0.0)))
        usual = min(_THRESHOLD, _OF_EVEN / actions)
        if classifier is not None:
            tau = usual if threshold is None else threshold
            return cls("estimated", model, CrossFitted.of(folds(), actions, classifier), tau)
        if log.roles.features and threshold is None:
            # A few rows cannot show that their action ignored the features.
            shares[:, :-1] *= (model.totals >= ENOUGH) | (shares[:, :-1] >= usual)
        source = "independent" if model.strata.constant else "estimated"
        return cls(source, model, partial(_by_stratum, model, shares), threshold or 0.0)

    @property
    def fixed_by(self) -> str | None:
        """What determines the logged action, which is then the only one possible."""
        if not self.model.rule:
            return None
        return self.model.drivers[0] if len(self.model.drivers) == 1 else "a rule on the features"

    @property
    def assignment(self) -> str:
        return wording.assignment(self.model)

    @property
    def stated(self) -> bool:
        return bool(self.model.upheld)

    def support(self, batch: Rewards) -> ActionSet:
        shares = allowed = self.predict(batch)
        if self.model.rule:
            ones = np.ones(len(batch))
            return ActionSet(ones, batch.available or allowed, None, ones > 0)
        if batch.propensity is None or "propensity" in self.model.refuted:
            allowed = replace(
                shares, shares=(shares.shares > 0) & (shares.shares >= self.threshold)
            )
            allowed = batch.available.within(allowed) if batch.available else allowed
            propensity = np.maximum(batch.probability(shares), 1e-12)
            total = shares.shares.sum(axis=1, keepdims=True).clip(1e-300)
            shares = replace(shares, shares=shares.shares / total)
            return ActionSet(propensity, allowed, shares, np.zeros(1, bool))
        # A propensity of 1 rules out every other action for that row.
        certain = (batch.propensity > 1 - 1e-9) & _is_single(batch)
        if self.source == "known":
            return ActionSet(batch.propensity, shares, shares, certain)
        allowed = batch.available.within(allowed) if batch.available else allowed
        return ActionSet(batch.propensity, allowed, None, certain)

    def notes(self, roles: Roles) -> list[str]:
        model, notes = self.model, wording.refutations(self.model, roles, "actions")
        if model.rule:
            what = (
                f"The feature {model.drivers[0]!r}"
                if len(model.drivers) == 1
                else "A rule on the features"
            )
            notes.append(
                f"{what} determines the logged action, so no customer could have got another. "
                "If a feature only records a random draw or its result, leave it out."
            )
        elif self.source == "estimated" and not self.stated:
            note = "The actions depend on the features, so their propensities were estimated."
            rare = f" An action under {self.threshold:g} counts as unsupported."
            notes.append(note + rare if self.threshold else note)
        elif self.source == "independent" and not self.stated:
            checked = "No feature predicts the action."
            checked = checked if roles.features else "No features were given to check that."
            notes.append(f"Actions are taken to be set at random, ignoring the customer. {checked}")
        return notes


def _recorded(totals: Tally, single: bool) -> tuple[Source, Array | None]:
    """Each customer's probabilities sum to 1. Where each action always has the same propensity,
    that can show the whole policy, or that the missing actions were too rare to have been seen."""
    unseen = totals.times == 0
    each = totals.least_propensity * ~unseen
    if single and (totals.most_propensity <= each * (1 + 1e-6)).all():
        if abs(room := 1 - each.sum()) < SLACK:
            return "known", each
        if 0 < room * totals.units < FINDING * unseen[:-1].sum():
            return "recorded", np.append(np.ones(len(each) - 1), 0.0)
    return "recorded", None


def _is_single(batch: Rewards) -> bool:
    return isinstance(batch.owner, slice)


def _stated(batch: Rewards) -> Probabilities:
    assert batch.logging
    return batch.logging


def _always(shares: Array) -> Predict:
    return lambda batch: Probabilities(shares[None])


def _by_stratum(model: Model, shares: Array, batch: Rewards) -> Probabilities:
    if model.strata.constant:
        return Probabilities(shares[:1])
    return Probabilities(shares, model.line(batch.features, len(batch)))
