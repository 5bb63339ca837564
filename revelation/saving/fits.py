"""A demand fit's part of the saved document. A family is saved by its name, never as code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from revelation.demand.density import Density
from revelation.demand.design import Customers, Design
from revelation.demand.families import FAMILIES, Family
from revelation.demand.grid import Prices
from revelation.demand.posterior import DRAWS, Component, Posterior
from revelation.demand.splits import Split
from revelation.errors import InputError
from revelation.evaluation.fit import Fit, fitted
from revelation.evaluation.options import Options
from revelation.logs.log import price_log
from revelation.saving import encodings, logging_policy, prediction_checks
from revelation.tables.encoding import Extend

_GRID = ("start", "width", "real", "log_price", "place", "centre", "log_range", "rounds", "damping")


def dump(fit: Fit) -> dict[str, Any]:
    if not isinstance(fit, Fit):
        raise InputError(f"Expected a result or a fit to save, not a {type(fit).__name__}.")
    asked = prediction_checks.questions(fit)
    saved = {
        "fingerprint": fit.fingerprint,
        "repeats": fit.design_effect,
        "contradicted": fit.contradicted,
        "confounded": fit.confounded,
        "design": _dump_design(fit.posterior.design),
        "logging": logging_policy.dump(fit.logging),
        "logging_probe": prediction_checks.of_logging(fit, asked),
        "families": [
            {
                **_dump_component(component),
                "probe": prediction_checks.of_family(fit, component, asked),
            }
            for component in fit.posterior.components
        ],
        "probes": asked,
    }
    # Refuse now to write what would not open later.
    restore(saved, [component.density.model for component in fit.posterior.components])
    return saved


def restore(saved: dict[str, Any], own: Sequence[Family]) -> Fit:
    """`own` holds the user's models. A fit that lacks one opens, but predicts nothing."""
    families = [_family(entry, own) for entry in saved["families"]]
    weights = np.cumsum([entry["weight"] for entry in saved["families"]])
    shares = np.diff(np.round(weights / weights[-1] * DRAWS), prepend=0).astype(int).tolist()
    components = tuple(map(_restore_component, saved["families"], families, shares))
    # Version 1 holds another kind of logging policy. Its fit learns ours from its log when used.
    logging = logging_policy.restore(saved.get("logging"))
    summary = logging.summary if saved["design"].get("summarised") else None
    fit = Fit(
        posterior=Posterior(_restore_design(saved["design"], summary), components),
        logging=logging,
        design_effect=saved["repeats"],
        contradicted=saved["contradicted"],
        confounded=saved["confounded"],
        fingerprint=saved["fingerprint"],
    )
    asked = saved["probes"]
    if logging:
        found = prediction_checks.of_logging(fit, asked)
        prediction_checks.confirm(found, saved["logging_probe"], "its logging policy")
    for entry, family, component in zip(saved["families"], families, components, strict=True):
        if not isinstance(family, _Absent):
            found = prediction_checks.of_family(fit, component, asked)
            prediction_checks.confirm(found, entry["probe"], f"the family {entry['name']!r}")
    return fit


def check_log(fit: Fit, log: Any) -> Any:
    """Refuse any log but the one that was fitted."""
    fitted(log := price_log(log), Options(fit=fit))
    return log


class _Absent:
    """Stands in for a model that the file names but cannot hold."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, x: Customers, a: Prices) -> NoReturn:
        raise InputError(
            f"This fit uses the model {self.__name__!r}, which is not one of this release's. "
            f"Give it again in Python: load(path, family={self.__name__})."
        )


def _family(saved: dict[str, Any], own: Sequence[Family]) -> Family:
    known = FAMILIES if saved["built_in"] else {family.__name__: family for family in own}
    return known.get(saved["name"]) or _Absent(saved["name"])


def _dump_component(component: Component) -> dict[str, Any]:
    density = component.density
    return {
        "name": density.model.__name__,
        "built_in": FAMILIES.get(density.model.__name__) is density.model,
        "weight": component.share / DRAWS,
        "scales": density.scales,
        "sites": density.sites,
        "other_priors": density.others,
        "mode": np.asarray(component.theta),
        "covariance": np.asarray(component.covariance),
        "draws": None if component.draws is None else np.asarray(component.draws),
        "checks": component.checks,
        "precision": component.precision,
    }


def _restore_component(saved: dict[str, Any], family: Family, share: int) -> Component:
    density = Density(
        model=family,
        scales=tuple(map(tuple, saved["scales"])),
        sites=tuple((name, start, tuple(shape)) for name, start, shape in saved["sites"]),
        others=tuple(saved["other_priors"]),
    )
    draws = saved["draws"]
    return Component(
        density=density,
        share=share,
        theta=saved["mode"],
        covariance=saved["covariance"],
        draws=None if draws is None else draws[np.arange(DRAWS) * len(draws) // DRAWS],
        checks=saved["checks"],
        precision=saved.get("precision"),
    )


def _dump_design(design: Design) -> dict[str, Any]:
    """Without `ends`, which only fitting needs, and which can be each customer's own amount."""
    template = design.template
    return {
        "encoding": encodings.dump(design.encoding),
        "summarised": design.encoding.extend is not None,
        "shapes": template.shapes,
        "product_means": template.product_means,
        "linear_groups": template.linear_groups,
        "main_count": template.main_count,
        "splits": design.splits,
        "reference": design.reference,
        "mirrored": design.grid.mirrored,
        "knots": design.knots,
        "steps": {name: getattr(design.grid, name) for name in _GRID},
    }


def _restore_design(saved: dict[str, Any], summary: Extend | None) -> Design:
    # Version 1 measured the fall across the whole logged range.
    # No family of versions 1 and 2 reads the round prices.
    steps = {"log_range": np.ones(()), "rounds": np.zeros(()), "damping": np.ones(())} | saved[
        "steps"
    ]
    reference = saved.get("reference")
    template = Customers(
        linear=np.empty((0, len(saved["encoding"]))),
        shapes=saved["shapes"],
        product_means=saved["product_means"],
        linear_groups=tuple(saved["linear_groups"]),
        main_count=saved["main_count"],
    )
    return Design(
        encoding=encodings.restore(saved["encoding"], summary),
        template=template,
        knots=saved["knots"],
        grid=Prices(
            scaled=np.zeros(()),
            mirrored=saved.get("mirrored", False),
            **{name: np.asarray(steps[name]) for name in _GRID},
        ),
        ends=saved["knots"],
        splits=tuple(
            Split(tuple(columns), tuple(sides), tuple(cuts), share)
            for columns, sides, cuts, share in saved.get("splits", ())
        ),
        reference=tuple(reference) if reference else None,
    )
