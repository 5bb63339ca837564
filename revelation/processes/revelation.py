"""What a kind of revelation must say of a log's rows, and the records in which it says it.

The records hold per-row terms, which one pass over the log turns into averages. `T` is an array
(or one float for all rows) before that pass, and an `Average` after it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sized
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from revelation.arrays import Array
from revelation.logs.log import Kind, Log
from revelation.logs.policies import Policy
from revelation.logs.price_policies import RowRule
from revelation.logs.roles import Roles
from revelation.logs.sample import B
from revelation.tables.moments import Extent
from revelation.tables.parts import InMemory, Parts
from revelation.tables.table import Table

T = TypeVar("T")
#: A policy on some rows: its prices, its actions or its order of ads.
C = TypeVar("C")
Term = Array | float
#: A share under this is zero, but for rounding.
ROUNDING = 1e-9


class Range(NamedTuple, Generic[T]):
    """The least and the greatest reward that a policy could earn from a row, and from any row."""

    least: T
    most: T
    extent: Extent

    @classmethod
    def between(cls, least: Term, most: Term) -> Range[Term]:
        return Range(least, most, Extent.of(least) + Extent.of(most))


class Revealed(NamedTuple, Generic[T]):
    """The least and the greatest reward of a policy that agree with what a row revealed."""

    low: T
    high: T
    #: The share of the policy's reward that the row leaves open.
    hidden: T
    range: Range[T]


class End(NamedTuple, Generic[T]):
    """One sharp bound: the value of the supported policy that is worst, or best, for the target.

    Its self-normalised doubly robust estimate is model + residual · expected / weight.
    """

    #: The outcome model's reward, with the worst or best case where nothing is supported.
    model: T
    #: The importance weight times what the model missed of the row's outcome.
    residual: T
    #: The size of that weight, and its mean if the support is as it seems.
    weight: T
    expected: T
    #: The worst or best case, plus the weight times the outcome's distance from that. Its mean is
    #: a bound even where some support is missing in rows that cannot be told apart.
    blind: T
    #: Of the weights that rows had, and of those that they could have had. The second is infinite
    #: where the weights average `expected` by construction, and so test nothing.
    weights: Extent
    possible_weights: Extent
    #: The variance of `residual` under a model that gives one, and what of it a row cannot show.
    noise: T = 0.0  # type: ignore[assignment]
    unseen_noise: T = 0.0  # type: ignore[assignment]
    #: From which a posterior's draws of the total of `model` follow.
    posterior: Any = None
    #: How much further the bound reaches, for amounts that are only modelled at this price.
    slack: T = 0.0  # type: ignore[assignment]


class Weighted(NamedTuple):
    """What importance weighting needs. `predicted` is for each row; the rest, for each reward."""

    #: π(b|x)/p(b|x) for the logged action b.
    weight: Array
    reward: Array
    #: The reward less the outcome model's.
    residual: Array
    #: The model's reward under the policy; None where the policy is known only at b.
    predicted: Array | None


class Sharp(NamedTuple, Generic[T]):
    """What the log says of a policy if actions were unrelated to rewards, given the features."""

    low: End[T]
    high: End[T]
    #: The probability that the policy takes an action whose reward the log cannot show.
    unsupported: T
    #: What the weights are multiples of: the size of the margin, or 1.
    stake: T
    #: Whether the policy keeps the logged action, where that makes the row stand for itself.
    kept: T
    #: Any further terms, which come back to `why_bounded` and `why_no_weights` as averages.
    detail: Any = None
    #: From which a prior's place between the two ends follows.
    gap: Any = None

    @property
    def ends(self) -> tuple[End[T], End[T]]:
        return self.low, self.high


class Baseline(NamedTuple, Generic[T]):
    """The logging policy, whose value is the mean reward."""

    reward: T
    range: Range[T]
    #: The part of the reward that a posterior accounts for, and its draws as in `End`.
    model: T
    posterior: Any = None
    #: Whether the row was a sale.
    sale: T = 0.5  # type: ignore[assignment]


class Netted(NamedTuple):
    """A policy and its baseline, less whatever must cancel in the difference of their values."""

    #: The two choices, for the low end of that difference and then the high one; or once for both.
    ends: tuple[tuple[Any, ...], ...]
    #: The probability that both take the same action.
    agreed: Term
    #: For each end, doubt that both still carry and that cancels: revealed, and then sharp.
    cancelled: tuple[tuple[Term, Term], ...] = ((0.0, 0.0),)


class Revelation(Kind, ABC, Generic[B, C]):
    """What an action reveals. A finite process says it by matrix, and prices in closed form."""

    #: For `read_log(revelation=...)`.
    name: ClassVar[str]
    #: The keywords of `read_log` that name it, and the others that it takes.
    needs: ClassVar[tuple[str, ...]] = ()
    takes: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def read(cls, roles: Roles, tables: Parts[Table]) -> Log[Any, B]:
        """Check every cell that has a role."""
        raise NotImplementedError

    @classmethod
    def columns(cls, roles: Roles) -> list[str]:
        """The names by which a file's header is known."""
        return [*roles.taken, *roles.features]

    @abstractmethod
    def choice(self, part: B, policy: Policy) -> C:
        """The policy on a whole part, in a form that `logs.batch.pick` can cut into blocks."""

    def checked(self, log: Log[Any, B], policy: Policy) -> Policy:
        """Refuse a policy that leaves some row without an action, and mark the logging policy.

        In memory, a function or an array is read once, and its choice becomes the rule.
        """
        rule = policy.rule
        if isinstance(log.parts, InMemory) and not isinstance(rule, str | Real | RowRule):
            policy = replace(policy, rule=self.choice(log.parts.whole, policy))
        elif isinstance(rule, Sized) and not isinstance(rule, str | Mapping):
            log.in_memory(f"{policy.label} is an array, so it")
        same = log.parts.sum(lambda part: self.is_logged(part, self.choice(part, policy)), min)
        return replace(policy, follows=same, on_policy=same)

    @abstractmethod
    def is_logged(self, part: B, choice: C) -> bool:
        """Whether the choice is the logged action in every row."""

    def as_random(self, choice: C, support: Any) -> C:
        """The policy given the features alone, where it follows the logged action."""
        return choice

    @abstractmethod
    def revealed(self, batch: B, choice: C) -> Revealed[Term]: ...

    @abstractmethod
    def sharp(
        self, batch: B, choice: C, support: Any, outcomes: Any
    ) -> tuple[Sharp[Term] | None, Weighted | None]:
        """`support` is the logging policy's for the batch, and `outcomes` the outcome model's."""

    def netted(self, batch: B, choice: C, baseline: C, support: Any, outcomes: Any) -> Netted:
        """`support` is None where rows can stand only for themselves."""
        return Netted(((choice, baseline),), 0.0)

    def logged(self, part: B) -> Any:
        """Whatever `baseline` needs that takes the whole part to find."""
        return None

    def baseline(self, batch: B, logged: Any, outcomes: Any) -> Baseline[Term] | None:
        """None where a row does not say what the logging policy earned."""
        return None

    def why_bounded(self, sharp: Sharp[Any], logging: Any) -> str:
        raise NotImplementedError

    def why_no_weights(self, sharp: Sharp[Any], policy: Policy) -> str | None:
        """Why IPS and its kin cannot be computed, if they cannot."""
        return "it leaves the logged support." if sharp.unsupported.value > ROUNDING else None
