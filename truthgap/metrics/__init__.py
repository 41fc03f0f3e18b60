"""A sensor algorithm's scores: values, events and ROC."""

from truthgap.metrics._base_rate import precision_in_use
from truthgap.metrics._events import Events, EventSweep, detections, event_sweep, events
from truthgap.metrics._roc import Roc, roc
from truthgap.metrics._values import Values, values

__all__ = [
    "EventSweep",
    "Events",
    "Roc",
    "Values",
    "detections",
    "event_sweep",
    "events",
    "precision_in_use",
    "roc",
    "values",
]
