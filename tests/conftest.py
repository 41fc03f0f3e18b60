import os

from hypothesis import HealthCheck, settings

_SEEDED = {"deadline": None, "derandomize": True, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", max_examples=40, **_SEEDED)
settings.register_profile("thorough", max_examples=2000, **_SEEDED)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
