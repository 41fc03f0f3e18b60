"""Tables I and II: the constants of Algorithm 2."""

import numpy as np

from truthgap.analytic import paper, rice
from truthgap.model import Gaussian, Scenario
from truthgap.verify.evidence import Claim, Evidence, equal, pin
from truthgap.verify.lab import Lab

_RMSE = {"mean": 0.00515, "median": 0.00319, "p95": 0.00377}
_HALF_DIGIT = 5e-5  # both tables print four decimals


def _table_1(lab: Lab) -> Evidence:
    for name, printed in paper.TABLE_1.items():
        fit = paper.fit_table_1(name)
        yield equal(f"alpha, {name}", fit.alpha, printed.alpha, allowance=1.3e-4)
        yield equal(f"beta, {name}", fit.beta, printed.beta, allowance=1.3e-4)
        yield equal(f"RMSE, {name}", fit.rmse, printed.rmse, allowance=_HALF_DIGIT)
        yield pin(f"RMSE of the refit, {name}", fit.rmse, _RMSE[name], 5e-6)
        yield pin(f"RMSE as printed, {name}", printed.rmse, round(fit.rmse, 4))
        impact = rice.statistic(name, paper.FIT_GRID, 1) - rice.statistic(name, 0, 1)
        residual = paper.delta(paper.FIT_GRID, 1, name) - impact
        yield pin(f"RMSE of delta, {name}", np.sqrt(np.mean(residual**2)), _RMSE[name], 5e-6)


TABLE_1 = Claim(
    id="table-1",
    statement="Table I's alpha and beta are the least-squares fit of delta to a shift's impact.",
    domain="v/sigma 0 to 8 in steps of 0.01",
    tolerance="1.3e-4 on alpha and beta, the printed digits on the RMSE",
    documented="holds",
    fixed=_table_1,
)


def _table_2(lab: Lab) -> Evidence:
    simulated = lab.run(Scenario(Gaussian(1.0))).real
    for name, printed in paper.TABLE_2.items():
        yield equal(f"{name}, simulated", simulated[name], printed, allowance=_HALF_DIGIT)
        yield equal(f"{name}, closed form", paper.gamma(name), printed, allowance=_HALF_DIGIT)


TABLE_2 = Claim(
    id="table-2",
    statement="The mean, median and p95 of Rayleigh(1) are 1.2533, 1.1774 and 2.4477.",
    domain="a round, centred Gaussian with sigma 1",
    tolerance="the printed digits, plus Monte Carlo noise",
    documented="holds",
    fixed=_table_2,
)
