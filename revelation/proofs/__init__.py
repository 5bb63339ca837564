"""Derivations that SymPy checks step by step, and the claims that this package rests on."""

from revelation.proofs.catalogue import Claim, claims
from revelation.proofs.derivation import Derivation, Step, Verdict
from revelation.proofs.finite import unbiasedness
from revelation.proofs.language import Domain, Table, indicator, total

__all__ = [
    "Claim",
    "Derivation",
    "Domain",
    "Step",
    "Table",
    "Verdict",
    "claims",
    "indicator",
    "total",
    "unbiasedness",
]
