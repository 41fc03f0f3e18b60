"""Before collecting data: how good a truth, and how many points?"""

from truthgap.evaluate._planning.planner import plan
from truthgap.evaluate._planning.result import Plan

__all__ = ["Plan", "plan"]
