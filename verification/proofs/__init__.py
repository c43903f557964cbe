"""Proof and refutation in exact arithmetic."""
