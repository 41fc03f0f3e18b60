"""The corrections of the sensor metrics."""

from truthgap.verify.evidence import Claim

CLAIMS: tuple[Claim, ...] = ()
