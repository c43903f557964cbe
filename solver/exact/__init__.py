"""Exact expectations, for problems whose moments close."""
