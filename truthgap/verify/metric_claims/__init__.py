"""The corrections of the sensor metrics."""

from truthgap.verify.metric_claims import events, roc, values

CLAIMS = (*values.CLAIMS, *events.CLAIMS, *roc.CLAIMS)
