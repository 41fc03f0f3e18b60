"""Files to arrays and models, and results to files."""

from truthgap.io.scenario_file import read_scenario, scenario_from
from truthgap.io.serialise import plain, to_json

__all__ = ["plain", "read_scenario", "scenario_from", "to_json"]
