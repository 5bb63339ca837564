"""The claims that `revelation prove` checks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from revelation.display import Block, Typeset, text
from revelation.errors import InputError
from revelation.proofs import bounds, importance, post, pricing, weighting
from revelation.proofs.derivation import Derivation, Verdict, kept
from revelation.proofs.sizes import Extent, describe


@dataclass(frozen=True, repr=False)
class Claim(Typeset):
    """A statement, and the derivations that together prove it."""

    name: str
    statement: str
    derivations: Sequence[Derivation]

    def __post_init__(self) -> None:
        object.__setattr__(self, "derivations", kept(self.derivations))
        if not self.derivations or not all(isinstance(d, Derivation) for d in self.derivations):
            raise InputError(
                f"The claim {self.name!r} needs a list of derivations, and at least one."
            )

    @property
    def scope(self) -> str:
        """Whether it is proved for any number of actions, and what was checked for stated sizes."""
        sizes = "; ".join(dict.fromkeys(d.sizes for d in self.derivations if d.sizes))
        general = [d for d in self.derivations if not d.sizes]
        if not general:
            return f"checked for {sizes}"
        if all("actions" in d.extents for d in general):
            shared: dict[str, Extent] = {}
            for name, extent in (pair for d in general for pair in d.extents.items()):
                shared[name] = extent.within(shared.get(name, Extent()))
            scope = describe({n: e for n, e in shared.items() if n == "actions" or e != Extent()})
        else:
            scope = "; ".join(dict.fromkeys(d.scope for d in general))
        return f"{scope}; also written out for {sizes}" if sizes else scope

    def check(self) -> Verdict:
        """The verdict on the first derivation that does not hold, if there is one."""
        for derivation in self.derivations:
            if not (verdict := derivation.check()):
                return replace(verdict, reason=f"{derivation.title}. {verdict.reason}")
        return verdict

    def to_dict(self, verdict: Verdict) -> dict[str, Any]:
        """The claim and the outcome of its check, in JSON types."""
        example = verdict.counterexample
        return {
            "name": self.name,
            "statement": self.statement,
            "scope": self.scope,
            "holds": verdict.holds,
            "status": verdict.status,
            "step": verdict.step,
            "reason": verdict.reason or None,
            "counterexample": None if example is None else {k: str(v) for k, v in example.items()},
            "derivations": [
                {
                    "title": d.title,
                    "scope": d.scope,
                    "assumptions": {name: text(a) for name, a in d.assumptions.items()},
                    "conclusion": text(d.conclusion),
                }
                for d in self.derivations
            ],
        }

    def document(self) -> Iterator[Block]:
        yield self.statement
        for derivation in self.derivations:
            yield ""
            yield from derivation.document()


_CLAIMS = {
    "one-action": ("The S estimator is unbiased, given positivity.", post.one_action),
    "independent-set": ("The 𝒮 estimator is unbiased, given positivity.", post.independent_set),
    "dependent-set": ("The 𝒮′ estimator is unbiased, given positivity.", post.dependent_set),
    "posted-price-not-computable": (
        "Under posted prices, with two logged prices at or above the target, the 𝒮′ estimator is "
        "not computable.",
        pricing.not_computable,
    ),
    "second-price-computable": (
        "In a second-price auction the 𝒮′ estimator is computable.",
        pricing.second_price,
    ),
    "marginal-inclusion-biased": (
        "Treating 𝒮′ as 𝒮 is biased, by the covariance of the reward with its relative "
        "inclusion probability.",
        post.marginal_inclusion,
    ),
    "only-ips": (
        "Every unbiased pricing estimator is IPS plus a term that ignores the outcome "
        "(Biggs, Gao and Sun 2021).",
        pricing.only_ips,
    ),
    "unlogged-price": (
        "At an unlogged price no estimator is unbiased, the monotone bounds are sharp, and the "
        "𝒮′ estimator converges to the lower one.",
        pricing.unlogged_price,
    ),
    "manski": (
        "With bounded rewards and no other assumption, Manski's bounds hold and are sharp.",
        bounds.manski,
    ),
    "overlap": (
        "IPS is unbiased for a random policy, if π > 0 implies p > 0.",
        importance.overlap,
    ),
    "clipped-ips": (
        "With rewards that are not negative, clipping the weights of IPS never biases it upward.",
        importance.clipping,
    ),
    "ips-variance": (
        "The variance of IPS is that of the target's reward, plus E[r²·(1 − p)/p].",
        importance.variance,
    ),
    "doubly-robust": (
        "The doubly robust estimator is unbiased for any reward model.",
        weighting.doubly_robust,
    ),
    "scavenging-fixed": (
        "The scavenging estimator is unbiased for a schedule fixed in advance that plays every "
        "target action.",
        weighting.fixed_schedule,
    ),
    "scavenging-adaptive": (
        "The scavenging estimator can be biased for an adaptive schedule.",
        weighting.adaptive_schedule,
    ),
    "two-contexts": (
        "When the logged action is the context, the opposite policy is not identified.",
        weighting.two_contexts,
    ),
}


def claims(*names: str) -> dict[str, Claim]:
    """The named claims, or all of them, not yet checked."""
    for name in (name for name in names if name not in _CLAIMS):
        raise InputError(f"There is no claim {name!r}. The claims are {', '.join(_CLAIMS)}.")
    return {name: Claim(name, _CLAIMS[name][0], _CLAIMS[name][1]()) for name in names or _CLAIMS}
