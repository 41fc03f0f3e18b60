"""Monte Carlo simulation. It never uses a formula from `analytic`, which it exists to check.

`run` and `draw` are in `monte_carlo`. The path of a run, in reading order:

- `sampler` turns a scenario into the errors of its trials, with random numbers from `rng`.
- `user_sampler` does so in Python, for a user's own error models.
- `streaming` reduces the trials to sums and counts, and `quantiles` keeps those near a quantile.
- `estimates` turns these totals into statistics with standard errors.

With Sobol points, `sobol` takes the place of the random bits, and `replicates` goes that path once
for each scrambling. `precision` repeats a run with more trials until it is precise enough.

`rare_events` takes over a tail that the trials would seldom reach, and samples it on `rays`.

`repetitions` draws what a measurement campaign would see: autocorrelated series, and many small
samples. `campaigns` makes the whole logs of a walk from such series, on the geometry of `paths`.
`intrinsics` holds a few machine operations that the kernels use.
"""

from truthgap.simulate.campaigns import Campaign, CampaignSummary, campaign
from truthgap.simulate.monte_carlo import DEFAULT_TRIALS, Draws, Summary, draw, run
from truthgap.simulate.repetitions import series

__all__ = [
    "DEFAULT_TRIALS",
    "Campaign",
    "CampaignSummary",
    "Draws",
    "Summary",
    "campaign",
    "draw",
    "run",
    "series",
]
