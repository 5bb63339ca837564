"""The other priors, families and models under which a result is worth seeing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from revelation.evaluation.result import Result
from revelation.processes.kinds.unordered import Unordered

if TYPE_CHECKING:
    from revelation.evaluation.fit import Fit

Variants = dict[str, dict[str, Any]]
_FACTOR = 3


def settings(fit: Fit) -> dict[str, Any]:
    """The options that fit the same families, under the same priors, again."""
    densities = [component.density for component in fit.posterior.components]
    scales = {name.removesuffix("_scale"): scale for name, scale in densities[0].scales}
    return {"family": [density.model for density in densities], "prior_scales": scales}


def usual_variants(result: Result) -> Variants:
    """By name, the options for `evaluate` that suit the result's kind of log."""
    log = result.log
    if isinstance(log.revelation, Unordered):
        models = ("ridge", "boosting") if log.roles.features and not log.roles.slot else ()
        return {f"{model} reward model": {"regressor": model} for model in models}
    if result.fit is None:
        return {f"Dirichlet prior of {mass:g}": {"prior": mass} for mass in (0.1, 1.0, 5.0)}
    from revelation.demand.families import AVERAGED, FEATURELESS
    from revelation.demand.priors import SCALES

    own = settings(result.fit)
    variants: Variants = {}
    for name, factor in (("tighter", 1 / _FACTOR), ("wider", _FACTOR)):
        scales = {**SCALES, **own["prior_scales"]}
        scales = {kind: min(max(factor * scale, 1e-6), 100) for kind, scale in scales.items()}
        variants[f"priors {_FACTOR} times {name}"] = {**own, "prior_scales": scales}
    alone = [family.__name__ for family in own["family"]]
    for family in AVERAGED if log.sample.features.width else (*FEATURELESS, "dirichlet"):
        if alone != [family]:
            variants[f"{family} family alone"] = {**own, "family": family}
    # A poor family is what NUTS is slowest on, and its place matters more here than its width.
    return {name: {**options, "inference": "laplace"} for name, options in variants.items()}
