"""Claims and their evidence: proofs, counterexamples, and bounds set against runs."""
