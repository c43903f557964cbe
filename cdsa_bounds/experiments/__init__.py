"""Experiment files, and the verbs that act on them."""
