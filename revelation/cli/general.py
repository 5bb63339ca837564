"""The flags of `evaluate` that only a general bandit log takes."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from revelation.cli.flags import split


@Parameter(name="*", group="A general log, instead of prices")
@dataclass(frozen=True, kw_only=True)
class GeneralFlags:
    """
    Parameters
    ----------
    action
        The column with the action that was taken. A policy is then an action, a column, an
        expression, uniform, probabilities such as a=0.2,b=0.8, or probability(COLUMN).
    reward_range
        The least and greatest possible reward, such as 0,100.
    actions
        Every action, separated by commas, where the log may lack some.
    event
        The column that joins rows into one occasion, which revealed several rewards.
    slot
        With --page, for ads: the column with each ad's slot. A policy is then a key to sort by.
    page
        The column with the page that the ad was on.
    revelation
        What a row reveals, by name. Default: the kind that the other flags describe.
    format
        vw or dsjson, for a Vowpal Wabbit file.
    regressor
        The reward model: ridge, boosting or forest.
    folds
        How many folds models are cross-fitted on. Default: 5.
    shrinkage
        λ for the shrunk doubly robust estimate. Repeat it to choose among several.
    switch
        The greatest weight that the switching estimate keeps. Repeat it likewise.
    threshold
        Where propensities are estimated, an action under this is unsupported.
    schedule
        With no propensities: fixed if actions ignored past rewards, else adaptive.
    """

    action: str | None = None
    reward_range: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    actions: list[str] | None = None
    event: str | None = None
    slot: str | None = None
    page: str | None = None
    revelation: str | None = None
    format: str | None = None
    regressor: str | None = None
    folds: int | None = None
    shrinkage: list[float] | None = None
    switch: list[float] | None = None
    threshold: float | None = None
    schedule: str | None = None

    def keywords(self) -> dict[str, Any]:
        """For `read_log`, leaving out those not given."""
        given = self._given("action", "event", "slot", "page", "revelation", "format")
        if self.reward_range is not None:
            given["reward_range"] = split([self.reward_range])
        return given | ({"actions": split(self.actions)} if self.actions else {})

    def options(self) -> dict[str, Any]:
        """For `evaluate`, likewise."""
        return self._given("regressor", "folds", "shrinkage", "switch", "threshold", "schedule")

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}
