import os

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from truthgap.cli import app

_SEEDED = {"deadline": None, "derandomize": True, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", max_examples=40, **_SEEDED)
settings.register_profile("thorough", max_examples=2000, **_SEEDED)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture
def cli():
    """Runs `truthgap` with these arguments, in this process."""

    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    return run
