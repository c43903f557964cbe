"""Hypothesis profiles. The default is quick; `pytest --hypothesis-profile slow` searches much further."""

from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("slow", settings.get_profile("quick"), max_examples=20_000)
settings.load_profile("quick")
