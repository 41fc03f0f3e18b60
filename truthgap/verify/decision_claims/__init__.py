"""What `calibrate`, `compare` and `plan` promise."""

from truthgap.verify.decision_claims import comparison

CLAIMS = (*comparison.CLAIMS,)
