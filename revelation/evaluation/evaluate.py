"""The one verb: from a log and some policies to each one's ladder."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike

from revelation.evaluation.methods.method import Method
from revelation.evaluation.options import Options, checked_volume, positive
from revelation.evaluation.questions import Inquiry
from revelation.evaluation.result import Result
from revelation.keywords import known_keywords
from revelation.logs.log import Log, checked
from revelation.logs.policies import baseline_of, named
from revelation.processes.kinds.slates import Slates
from revelation.processes.kinds.unordered import Unordered
from revelation.processes.kinds.valuations import Valuations

if TYPE_CHECKING:
    from revelation.evaluation.fit import Families, Fit, Inference


@known_keywords
def evaluate(
    log: Log[Any, Any],
    policies: Mapping[str, Any] | Sequence[Any] | ArrayLike | Callable[..., Any],
    *,
    baseline: Any = None,
    volume: float | None = None,
    by: str | Sequence[str] | None = None,
    where: str | None = None,
    max_elasticity: float | None = None,
    level: float = 0.95,
    seed: int = 0,
    family: Families | None = None,
    prior_scales: Mapping[str, float] | None = None,
    inference: Inference | None = None,
    fit: Fit | None = None,
    prior: Any = None,
    regressor: Any = None,
    predictions: ArrayLike | None = None,
    folds: int | None = None,
    threshold: float | None = None,
    classifier: Any = None,
    schedule: Literal["fixed", "adaptive"] | None = None,
    shrinkage: float | Sequence[float] | None = None,
    switch: float | Sequence[float] | None = None,
) -> Result:
    """Estimate what each policy would earn, with the whole ladder of assumptions.

    Args:
        log: From `read_log`, `Process.simulate` or `Process.log`.
        policies: A dict from names to policies, a list of policies, or one policy. For a
            declared process, `rv.mean` and `rv.quantile` too.
        baseline: The policy that each lift is measured from, such as today's price, or the name
            of one of `policies`. Default: the logging policy.
        volume: How many customers, or offers, each `total_lift` is for.
        by: A column, an expression or several. Each policy's `groups` then has the same answer
            for each level, from the one fit.
        where: A condition on the columns. The answer is then for the rows that meet it, from the
            fit of all of them.
        max_elasticity: For prices, assume that a rise of 1% never loses more than this many
            percent of the sales to customers with equal features. It tightens `bounds` and
            `lift_bounds`, and the value is kept inside them.
        level: The coverage of every interval.
        seed: The same seed gives the same answer.
        family: For prices, a demand family's name, a NumPyro model of your own, or several.
        prior_scales: Its prior scales by kind of term, such as `{"linear": 0.3}`.
        inference: "laplace", "nuts", or "auto" for Laplace wherever a check finds it adequate.
        fit: Instead of those three, a ready fit of this log.
        prior: For a declared process: a Dirichlet concentration, one for each type, a
            NumPyro distribution or model of the population, or a dict of those by context.
        regressor: For a general log, the reward model: "ridge", "boosting", "forest" or a
            scikit-learn estimator.
        predictions: Instead, ready cross-fitted rewards, of shape (rows, actions).
        folds: How many folds models are cross-fitted on. Default: 5.
        threshold: τ. Where propensities are estimated, an action under it is unsupported.
        classifier: A scikit-learn model of the action, in place of the default choice of one.
        schedule: With no propensities: "fixed" if actions were chosen without regard to past
            rewards, else "adaptive". Default: fixed only if all were logged about equally often.
        shrinkage: λ for `dr_shrunk`, or several to choose from. Default: the number of rows.
        switch: The greatest weight that `dr_switch` keeps, or several. Default: √rows.
    """
    options = Options(
        level=level,
        max_elasticity=max_elasticity,
        seed=seed,
        family=family,
        prior_scales=prior_scales,
        inference=inference,
        fit=fit,
        prior=prior,
        regressor=regressor,
        predictions=predictions,
        folds=folds,
        threshold=threshold,
        classifier=classifier,
        schedule=schedule,
        shrinkage=positive(shrinkage, "shrinkage"),
        switch=positive(switch, "switch"),
    )
    rules, volume = named(policies), checked_volume(volume)
    every = [*rules.values(), *([] if baseline is None else [baseline_of(baseline, rules).rule])]
    return Inquiry(rules, baseline, volume, by, where).answered(
        _method(checked(log), every, options)
    )


def _method(log: Log[Any, Any], rules: Sequence[Any], options: Options) -> Method:
    """By what the revelation's outcome model is. Each loads only its own heavy libraries."""
    if isinstance(log.revelation, Slates):
        from revelation.evaluation.methods.slots import Slots

        return Slots(log, options)
    if isinstance(log.revelation, Unordered):
        from revelation.evaluation.methods.regression import Regression

        return Regression(log, options)
    if not isinstance(log.revelation, Valuations) and not _asks_of_demand(log, rules, options):
        from revelation.evaluation.methods.population import Populations

        return Populations(log, options)
    from revelation.evaluation.methods.demand import Demand

    return Demand(log, options)


def _asks_of_demand(log: Log[Any, Any], rules: Sequence[Any], options: Options) -> bool:
    """Whether a pricing process's log gets an option, or a price, that only a price log takes."""
    if options.prior is not None or not hasattr(log.process, "as_prices"):
        return False
    listed = [*log.process.actions, "uniform"]
    unlisted = (isinstance(rule, Real | str) and rule not in listed for rule in rules)
    return any(unlisted) or not {
        "family",
        "prior_scales",
        "inference",
        "fit",
        "max_elasticity",
    }.isdisjoint(options.given)
