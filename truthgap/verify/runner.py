"""`verify.claims`: gather each claim's evidence, and judge it."""

from collections.abc import Callable, Iterable

from truthgap.model import InputError, Scenario, checks
from truthgap.simulate.replicates import MAX_TRIALS, round_up
from truthgap.verify.catalogue import (
    correction,
    decisions,
    exact_formulas,
    paper_formulas,
    sampling,
    sensor_metrics,
)
from truthgap.verify.evidence import (
    Claim,
    ClaimComparison,
    PinnedValue,
    false_alarm_rate,
    verdict_of,
)
from truthgap.verify.lab import MIN_TRIALS, Lab
from truthgap.verify.results import ClaimResult, Verification

# Each module of the catalogue has a line here. Its claims are listed under this title.
GROUPS: dict[str, tuple[Claim, ...]] = {
    "The paper's claims": paper_formulas.CLAIMS,
    "The sampler": sampling.CLAIMS,
    "truthgap's own formulas": exact_formulas.CLAIMS,
    "The sensor metrics' corrections": sensor_metrics.CLAIMS,
    "The correction, on whole campaigns": correction.CLAIMS,
    "Decisions": decisions.CLAIMS,
}

DEFAULT_TRIALS = 2**21  # On Sobol points, this shows a fault of 0.02% in the paper's formulas.


def claims(
    scenario: Scenario | None = None,
    *,
    trials: int = DEFAULT_TRIALS,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    only: str | Iterable[str] | None = None,
) -> Verification:
    """Check the paper's claims, and truthgap's own, by Monte Carlo and exact maths.

    Parameters
    ----------
    scenario : Scenario, optional
        Your own errors, in place of the paper's assumptions. The verdicts on them are findings,
        and always pass.
    trials : int, default 2**21
        The number of trials for each simulated case of the paper's claims, at least 100,000. It is
        rounded up to a power of 2.
    seed : int, default 0
        The seed of the whole run. A claim gets the same evidence alone as in a full run.
    threads : int, optional
        The threads to simulate on, by default all cores. It changes only the speed.
    progress : callable, optional
        Is called with the number of claims done and their total.
    only : str or iterable of str, optional
        The ids of the claims to check. By default, all are checked.

    Returns
    -------
    Verification
        Whether the run `passed`, and each claim's verdict and evidence under its id.

    References
    ----------
    Gu, Shokry and Youssef, "The Effect of Ground Truth Accuracy on the Evaluation of Localization
    Systems", arXiv:2106.13614.

    Examples
    --------
    A run passes if its verdicts are the documented ones, even where that is "fails".

    >>> result = claims(only=["theorem-2", "tail-twice-mean"], trials=100_000)
    >>> result["theorem-2"].verdict, result["tail-twice-mean"].verdict, result.passed
    ('holds', 'fails', True)

    Theorem 2 does not survive an elliptical error.

    >>> from truthgap import Gaussian
    >>> claims(Scenario(Gaussian((4, 1))), only="theorem-2", trials=100_000)["theorem-2"].verdict
    'fails'
    """
    if not isinstance(scenario, Scenario | None):
        raise InputError(f"scenario must be a Scenario or None, not {scenario!r}")
    trials = round_up(checks.integer("trials", trials, MIN_TRIALS, MAX_TRIALS))
    seed, threads = checks.seed(seed), checks.threads(threads)
    chosen = _choose_claims(only)

    lab = Lab(scenario, trials=trials, seed=seed, threads=threads)
    results: list[ClaimResult] = []
    if progress:
        progress(0, len(chosen))
    for group, claim in chosen:
        results.append(_judge_claim(claim, group, lab))
        if progress:
            progress(len(results), len(chosen))

    simulated_checks = sum(result.simulated_checks for result in results)
    return Verification(
        claims=tuple(results),
        passed=all(result.passed for result in results),
        assumptions="paper" if scenario is None else "scenario",
        trials=trials,
        seed=seed,
        simulated_checks=simulated_checks,
        false_alarm_rate=false_alarm_rate(simulated_checks),
        notes=tuple(lab.notes),
    )


def _choose_claims(only: str | Iterable[str] | None) -> list[tuple[str, Claim]]:
    """Return the claims with these ids, each after its group's title, in the catalogue's order."""
    known = {claim.id: (group, claim) for group, members in GROUPS.items() for claim in members}
    if only is None:
        return list(known.values())

    wanted = list(only) if isinstance(only, Iterable) and not isinstance(only, str) else [only]
    unknown = [name for name in wanted if not isinstance(name, str) or name not in known]
    if unknown or not wanted:
        culprit = repr(unknown[0]) if unknown else "(none given)"
        raise InputError(f"unknown claim {culprit}: the claims are {', '.join(known)}")
    return [entry for name, entry in known.items() if name in wanted]


def _judge_claim(claim: Claim, group: str, lab: Lab) -> ClaimResult:
    # A verdict on the user's own errors is a finding: the docs say nothing of what it should be.
    is_finding = lab.scenario is not None and claim.in_scenario is not None

    evidence: list[ClaimComparison | PinnedValue | str] = []
    if claim.in_scenario is not None:
        evidence.extend(claim.in_scenario(lab))
    if claim.fixed is not None and not is_finding:
        evidence.extend(claim.fixed(lab))
    comparisons = tuple(item for item in evidence if isinstance(item, ClaimComparison))
    pinned = tuple(item for item in evidence if isinstance(item, PinnedValue))
    notes = tuple(dict.fromkeys(item for item in evidence if isinstance(item, str)))
    if not comparisons:
        raise InputError(
            f"the claim {claim.id!r} yields no comparison, so it has no verdict; "
            "yield at least one `equal`, `above` or `below`"
        )

    verdict = verdict_of(comparisons)
    as_documented = verdict == claim.documented and all(value.matches for value in pinned)
    # Report the largest miss that decided the verdict, and not a larger, noisier one that did not.
    deciding = [comparison for comparison in comparisons if comparison.verdict == verdict]
    worst = max(deciding, key=lambda comparison: abs(comparison.deviation))
    if verdict == "inconclusive":
        worst = max(deciding, key=lambda comparison: comparison.visible / comparison.matters)
    return ClaimResult(
        id=claim.id,
        group=group,
        verdict=verdict,
        documented=claim.documented,
        passed=is_finding or as_documented,
        statement=claim.statement,
        domain=claim.domain,
        tolerance=claim.tolerance,
        depends_on_scenario=claim.in_scenario is not None,
        largest_deviation=worst.deviation,
        largest_deviation_at=worst.name,
        largest_deviation_in_se=worst.standard_errors if worst.deviation else None,
        smallest_visible_deviation=_smallest_visible_deviation(comparisons),
        comparisons=comparisons,
        figures=pinned,
        notes=notes,
        source=claim.source,
        explanation=claim.explanation if as_documented and not is_finding else "",
    )


def _smallest_visible_deviation(comparisons: Iterable[ClaimComparison]) -> float | None:
    """Return the smallest miss that a simulated equality, or else an inequality, would show."""
    simulated = [comparison for comparison in comparisons if comparison.se]
    equalities = [comparison for comparison in simulated if comparison.relation == "="]
    return min((comparison.visible for comparison in equalities or simulated), default=None)
