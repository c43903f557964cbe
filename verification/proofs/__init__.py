"""Proof and refutation in exact arithmetic."""

from cdsa_bounds.verification.proofs.decide import Proof, prove
from cdsa_bounds.verification.proofs.induction import prove_by_induction

__all__ = ["Proof", "prove", "prove_by_induction"]
