"""S: a row reveals the reward of its own action, and no other."""

from __future__ import annotations

from typing import Any, ClassVar

from revelation.logs.actions import action_column, read_probabilities, summing_to_one
from revelation.logs.reward_columns import read_propensities, read_rewards, stated
from revelation.logs.rewards import Rewards
from revelation.logs.roles import Roles
from revelation.processes.kinds.unordered import Unordered
from revelation.processes.revelation import Baseline, Range, Term
from revelation.tables.moments import Extent
from revelation.tables.table import Table


class OneAction(Unordered):
    name = "one_action"
    needs: ClassVar[tuple[str, ...]] = ("action", "reward")
    takes: ClassVar[tuple[str, ...]] = (
        "propensity",
        "logging",
        "reward_range",
        "actions",
        "randomised",
        "randomised_within",
    )

    @classmethod
    def survey(cls, roles: Roles, table: Table) -> tuple[set[Any], Extent]:
        column = action_column(table, str(roles.action))
        table.refuse(str(roles.action), column.is_null(), "names no action")
        return set(column.unique()), Extent.of(read_rewards(table, roles.rewards[0]))

    def rows(self, table: Table) -> Rewards:
        roles = self.roles
        reward = read_rewards(table, roles.rewards[0])
        rows = Rewards(
            action=self.actions.codes(action_column(table, str(roles.action))),
            reward=reward,
            propensity=read_propensities(table, roles.propensity) if roles.propensity else None,
            **self.shared(table, [(slice(None), reward)]),
        )
        if not roles.logging:
            return rows
        logging = read_probabilities(roles.logging, table, self.actions, "logging")
        return stated(rows, summing_to_one(logging, "logging"), self.actions)

    def baseline(self, batch: Rewards, logged: None, outcomes: Any) -> Baseline[Term]:
        return Baseline(batch.reward, Range.between(*self.reward_range), batch.reward)
