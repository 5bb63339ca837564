"""How far a result moves when its assumptions do."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from revelation.decisions.confounding import Confounding, confounding
from revelation.decisions.variants import usual_variants
from revelation.display import Displayed, Document, Grid, decimals_for
from revelation.errors import ConvergenceError, InputError
from revelation.estimators.intervals import Estimate
from revelation.evaluation.evaluate import evaluate
from revelation.evaluation.options import Options
from revelation.evaluation.policy_result import Lift, PolicyResult
from revelation.evaluation.result import Result
from revelation.evaluation.table import cell
from revelation.keywords import known_keywords
from revelation.processes.kinds.unordered import Unordered
from revelation.progress import track

REPORTED = "as reported"
_SAVED = "This result lacks its log or a policy's rule. Evaluate it again to try other models."


@dataclass(frozen=True)
class Variant:
    """A policy's answer under one set of assumptions."""

    name: str
    value: Estimate
    lift: Lift | None


@dataclass(frozen=True)
class PolicySensitivity:
    name: str
    #: The reported answer comes first.
    variants: list[Variant]
    #: For a bounded policy, the least and the greatest value that any prior could give.
    any_prior: list[float] | None
    #: Whether the lift keeps its sign under every variant, and across `any_prior`.
    sign_holds: bool | None
    confounding: Confounding | None

    @classmethod
    def of(
        cls, answers: Mapping[str, PolicyResult], baseline: PolicyResult | None
    ) -> PolicySensitivity:
        own = answers[REPORTED]
        ends = [own.bounds.low, own.bounds.high] if own.status == "bounded" else None
        hidden, holds = confounding(own, baseline), None
        if own.lift and hidden:
            lifts = [answer.lift.estimate for answer in answers.values() if answer.lift]
            if bounds := own.lift_bounds:
                lifts += [bounds.low, bounds.high] * (bounds.low != bounds.high)
            else:
                lifts += [own.lift.estimate + end - own.value.estimate for end in ends or ()]
            holds = min(lifts) > 0 or max(lifts) < 0
        variants = [Variant(name, answer.value, answer.lift) for name, answer in answers.items()]
        return cls(own.name, variants, ends, holds, hidden)


@dataclass(frozen=True, repr=False)
class Sensitivity(Displayed):
    """What `sensitivity` returns. `found["name"]` is one policy's part."""

    rows: int
    level: float
    policies: list[PolicySensitivity]
    notes: list[str]
    #: What each amount is per, as in a `Result`.
    unit: str = "customer"

    def __getitem__(self, name: str) -> PolicySensitivity:
        for policy in self.policies:
            if policy.name == name:
                return policy
        raise InputError(f"There is no policy named {name!r}. Use a name that evaluate was given.")

    def to_dict(self) -> dict[str, Any]:
        """In JSON types, as `--json` prints it."""
        return asdict(self)

    def document(self) -> Document:
        return [
            f"Reward per {self.unit}, from {self.rows:,} rows, "
            f"with {100 * self.level:g}% intervals.",
            *(block for policy in self.policies for block in _described(policy)),
            *(f"Note: {note}" for note in self.notes),
        ]


@known_keywords
def sensitivity(
    result: Any, variants: Mapping[str, Mapping[str, Any]] | None = None, *, seed: int = 0
) -> Sensitivity:
    """Each policy's answer under other models, and the hidden confounding that would reverse it.

    Args:
        result: From `evaluate` or `optimize`, for any kind of log.
        variants: By name, options for `evaluate`, such as `{"stiff": {"family": "plain"}}`.
            Default: tighter and wider priors and each family alone; for a general log, other
            reward models; for a process, other Dirichlet priors. `{}` refits nothing.
        seed: The same seed gives the same answer.
    """
    result = getattr(result, "result", result)
    if not isinstance(result, Result):
        raise InputError(f"Expected a result of evaluate or optimize, not {type(result).__name__}.")
    seed = Options(seed=seed).seed
    if variants is None:
        variants = usual_variants(result) if _refittable(result) else {}
    if not isinstance(variants, Mapping) or not all(
        isinstance(options, Mapping) and name != REPORTED for name, options in variants.items()
    ):
        raise InputError("variants maps names of your own to dicts of options for evaluate.")
    if variants and not _refittable(result):
        raise InputError(_SAVED)
    found, notes = {REPORTED: result}, list(_notes(result, bool(variants)))
    for name, options in track(list(variants.items()), "Trying other models"):
        try:
            found[str(name)] = _again(result, options, seed)
        except ConvergenceError:
            notes.append(f"The fit with {name} did not converge, so it is left out.")
    policies = [
        PolicySensitivity.of(
            {name: other.deciding[policy.name] for name, other in found.items()},
            result.deciding.baseline,
        )
        for policy in result.policies
    ]
    return Sensitivity(result.rows, result.level, policies, notes, result.deciding.unit)


def _refittable(result: Result) -> bool:
    known = all(p.name in result.targets for p in result.policies)
    compared = result.baseline is None or result.baseline_target is not None
    return result.log is not None and known and compared


def _again(result: Result, options: Mapping[str, Any], seed: int) -> Result:
    asked: dict[str, Any] = {"baseline": result.baseline_target, "where": result.where}
    found = evaluate(result.log, result.targets, level=result.level, seed=seed, **asked, **options)
    if curses := result.diagnostics.get("winners_curse"):
        from revelation.decisions.selection_bias import discounted

        return discounted(found, curses, seed)
    return found


def _notes(result: Result, varied: bool) -> Iterator[str]:
    if not _refittable(result):
        yield _SAVED
    elif not varied and isinstance(result.log.revelation, Unordered):
        yield "These values use no prior and no model of the features, so there is none to vary."
    if not any(policy.lift for policy in result.policies):
        yield "This log has no logged reward to compare with, so there is no lift to reverse."


def _described(policy: PolicySensitivity) -> Iterator[str | Grid]:
    own = policy.variants[0]
    digits = decimals_for([own.value.upper - own.value.lower])
    rows = [
        [v.name, *cell(v.value, digits).split("\n")]
        + (cell(v.lift, digits, "+").split("\n") if v.lift else [])
        for v in policy.variants
    ]
    yield Grid([policy.name, "value", "interval", *["lift", "interval"] * bool(own.lift)], rows)
    if policy.any_prior:
        low, high = (f"{end:.{digits}f}" for end in policy.any_prior)
        yield f"It is only bounded: other priors could put its value anywhere from {low} to {high}."
    if policy.sign_holds is not None and (len(rows) > 1 or policy.any_prior):
        yield f"The sign of the lift {'is the same throughout' if policy.sign_holds else 'varies'}."
    if policy.confounding:
        yield _confounding(policy.confounding)


def _confounding(found: Confounding) -> str:
    if found.break_even is None:
        said = "No hidden confounding could reverse the lift: the revealed rewards fix its sign."
    else:
        said = (
            "To reverse the lift, hidden confounding would have to change the odds of the "
            f"unrevealed rewards by a factor of {found.to_reverse:.2f}, so that "
            f"{found.break_even:.1%} of them are earned, not {found.assumed:.1%}."
        )
    if found.to_doubt == 1:
        return f"{said} Its interval holds zero already."
    if found.to_doubt is None:
        return said
    return f"{said} A factor of {found.to_doubt:.2f} would bring zero into its interval."
