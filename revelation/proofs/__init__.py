"""Derivations that SymPy checks step by step, and the claims that this package rests on."""

from revelation.proofs.catalogue import Claim, claims
from revelation.proofs.derivation import Derivation, Step, Verdict
from revelation.proofs.files import claims_in
from revelation.proofs.finite import unbiasedness
from revelation.proofs.language import Abs, Domain, Max, Min, Table, constants, indicator, total

__all__ = [
    "Abs",
    "Claim",
    "Derivation",
    "Domain",
    "Max",
    "Min",
    "Step",
    "Table",
    "Verdict",
    "claims",
    "claims_in",
    "constants",
    "indicator",
    "total",
    "unbiasedness",
]
