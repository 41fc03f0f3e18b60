"""Detected events against reference events. Times are in seconds."""

from truthgap.metrics._events.detector import detections
from truthgap.metrics._events.result import Events
from truthgap.metrics._events.score import events
from truthgap.metrics._events.sweep import EventSweep, event_sweep

__all__ = ["EventSweep", "Events", "detections", "event_sweep", "events"]
