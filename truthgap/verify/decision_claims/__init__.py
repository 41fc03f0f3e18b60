"""What `calibrate`, `compare` and `plan` promise."""

from truthgap.verify.decision_claims import calibration, comparison, planning

CLAIMS = (*calibration.CLAIMS, *comparison.CLAIMS, *planning.CLAIMS)
