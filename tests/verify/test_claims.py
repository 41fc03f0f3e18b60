import math
import re

import numpy as np
import pytest
from scipy import stats

from truthgap import Gaussian, InputError, MapError, Scenario, Site, verify
from truthgap.verify import runner
from truthgap.verify.evidence import Claim, NoisyValue, equal, pin

FEW = runner.MIN_TRIALS
DOCUMENTED = {
    "rayleigh-rice": "holds",
    "algorithm-1": "holds",
    "theorem-1": "holds",
    "theorem-2": "holds",
    "theorem-2-under-shift": "holds",
    "tail-twice-mean": "fails",
    "table-1": "holds",
    "table-2": "holds",
    "algorithm-2": "approximate",
    "algorithm-2-any-quantile": "fails",
    "example": "approximate",
    "theorem-3": "holds",
    "theorem-3-thresholds": "approximate",
}


def verdicts(result):
    return {claim.id: claim.verdict for claim in result.claims if claim.id in DOCUMENTED}


@pytest.fixture(scope="module")
def full_run():
    return verify.claims()


def test_the_default_run_gives_the_documented_verdicts_and_pinned_values(full_run):
    assert verdicts(full_run) == DOCUMENTED
    assert full_run.passed, full_run


def test_the_default_run_is_sharp_and_rarely_cries_wolf(full_run):
    assert 0 < full_run.false_alarm_rate <= 1e-3
    for name in ("rayleigh-rice", "algorithm-1", "theorem-2", "table-2", "algorithm-2"):
        assert full_run[name].smallest_visible_deviation < 0.0001
        assert max(c.visible for c in full_run[name].comparisons) < 0.003


def test_the_default_run_leaves_nothing_open(full_run):
    assert all(c.verdict != "inconclusive" for claim in full_run.claims for c in claim.comparisons)


def test_the_summary_has_the_papers_claims_in_words_and_one_line_for_the_rest(full_run):
    text = " ".join(repr(full_run).split())
    for claim in full_run.claims:
        assert (f"{claim.verdict} {claim.statement}" in text) == (claim.id in DOCUMENTED)
        assert (f"({claim.source}; --claim {claim.id})" in text) == (claim.id in DOCUMENTED)
    assert not re.search(r"\b[uv]\b", text)
    own, summary = repr(full_run).splitlines()[-2:]
    assert own.startswith(f"truthgap's own checks: {len(full_run.claims) - len(DOCUMENTED)} hold")
    assert summary == "The paper's claims: 8 hold, 3 are approximate, 2 fail. All as documented."


def test_the_summary_fits_100_columns(full_run):
    assert max(map(len, repr(full_run).splitlines())) <= 100


def test_a_claim_gets_the_same_evidence_alone_and_on_one_thread(full_run):
    assert verify.claims(only="table-2", threads=1)["table-2"] == full_run["table-2"]


@pytest.mark.parametrize("seed", [1, 2])
def test_the_fewest_trials_raise_no_false_alarm(seed):
    result = verify.claims(trials=FEW, seed=seed)
    assert result.passed, result


def test_standard_errors_carried_through_algorithm_1_are_calibrated():
    seeds = 30
    runs = [verify.claims(trials=FEW, seed=seed, only="algorithm-1") for seed in range(seeds)]
    # One statistic from each cell, so that the scores are independent.
    scores = [
        c.standard_errors
        for run in runs
        for c in run.claims[0].comparisons
        if c.se and c.name.startswith("median")
    ]
    low, high = stats.chi2.interval(1 - 1e-4, len(scores))
    assert low < np.sum(np.square(scores)) < high


def test_a_scenario_that_meets_the_assumptions_gets_the_same_verdicts():
    scenario = Scenario(Gaussian(2), marking=Gaussian(0.7), map=MapError((3, 3)))
    assert verdicts(verify.claims(scenario, trials=2**21)) == DOCUMENTED


def test_an_ellipse_breaks_claims_as_a_finding_and_not_a_failure():
    result = verify.claims(Scenario(Gaussian((3.89, 1.53))), trials=2**19)
    assert result.passed
    assert verdicts(result).keys() == DOCUMENTED.keys()
    assert result["theorem-2"].verdict == result["algorithm-2"].verdict == "fails"
    assert result["theorem-2-under-shift"].verdict == "holds"
    assert not result["table-1"].depends_on_scenario
    assert "no shift; probed" in repr(result)
    assert "no marking error; probed" in repr(result)


def test_the_miss_in_one_dimension_matches_the_half_normal():
    claim = verify.claims(Scenario(Gaussian(1, dim=1)), trials=2**20, only="theorem-2").claims[0]
    ratio = stats.halfnorm.ppf(0.95) / stats.halfnorm.median()
    first = claim.comparisons[0]
    assert first.deviation == pytest.approx(2.0789 / ratio - 1, abs=first.visible)


@pytest.mark.parametrize("size", [1e-7, 1e-3, 30, 1e5])
def test_truth_errors_of_any_size_raise_no_false_alarm(size):
    scenario = Scenario(Gaussian(1), marking=Gaussian(size), map=MapError((size, 0)))
    only = ["rayleigh-rice", "algorithm-1", "theorem-1", "theorem-3"]
    result = verify.claims(scenario, trials=FEW, only=only)
    assert result["rayleigh-rice"].verdict == "holds"
    # At such sizes, noise or rounding can hide which side of a bound the impact is on.
    assert set(verdicts(result).values()) <= {"holds", "inconclusive"}, result


def test_a_formula_that_could_not_be_tried_does_not_hold():
    scenario = Scenario(Gaussian(1), marking=Gaussian(1e5))
    assert (
        verify.claims(scenario, trials=FEW, only="algorithm-1").claims[0].verdict == "inconclusive"
    )


def test_a_bias_that_cancels_the_shift_leaves_algorithm_2_without_an_answer():
    scenario = Scenario(Gaussian(0.1, bias=(-3, 0)), map=MapError((3, 0)))
    claim = verify.claims(scenario, trials=FEW, only="algorithm-2").claims[0]
    assert claim.verdict == "fails"
    assert "needs u > v" in claim.largest_deviation_at


def test_a_scale_error_counts_as_a_shift_of_its_rms_length():
    scenario = Scenario(Gaussian(1), map=MapError(scale=1.1), site=Site.rectangle(30, 15))
    result = verify.claims(scenario, trials=FEW, only="algorithm-2")
    assert f"rms, {0.1 * math.sqrt((30**2 + 15**2) / 3):.4g}" in " ".join(repr(result).split())


def test_a_new_group_is_judged_on_its_evidence_and_not_its_documentation(monkeypatch):
    def evidence(lab):
        yield equal("rms", lab.run(lab.real_case.scenario, ["rms"]).real["rms"], 1.0)

    words = {"statement": "rms is sigma", "domain": "2D", "tolerance": "noise"}
    claim = Claim(id="rms", documented="holds", fixed=evidence, **words)
    monkeypatch.setitem(runner.GROUPS, "Others", (claim,))
    result = verify.claims(trials=FEW, only=["table-2", "rms"])
    assert not result.passed
    assert "Others" in [table.title for table in result.tables()]
    assert "rms: the verdict is fails, not holds" in repr(result)


def test_an_inconclusive_claim_does_not_pass_and_is_shown(monkeypatch):
    def evidence(lab):
        yield equal("rms", NoisyValue(1.0, {"run": 0.1}), 1.0)

    words = {"statement": "Too noisy.", "domain": "", "tolerance": ""}
    claim = Claim(id="noisy", documented="holds", fixed=evidence, **words)
    monkeypatch.setitem(runner.GROUPS, "Others", (claim,))
    result = verify.claims(trials=FEW, only=["table-2", "noisy"])
    assert not result.passed
    assert "inconclusive  Too noisy." in repr(result)


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        (lambda lab: [pin("one", 1, 1)], "'new' yields no comparison"),
        (lambda lab: lab.run(lab.real_case.scenario, ["p0.0001"]), "p0.0001 takes .* trials"),
    ],
)
def test_a_claim_that_cannot_be_judged_says_why(monkeypatch, evidence, message):
    words = {"statement": "", "domain": "", "tolerance": ""}
    claim = Claim(id="new", documented="holds", fixed=evidence, **words)
    monkeypatch.setitem(runner.GROUPS, "Others", (claim,))
    with pytest.raises(InputError, match=message):
        verify.claims(trials=FEW, only="new")


def test_progress_counts_the_claims():
    calls = []
    verify.claims(trials=FEW, only=["table-2", "example"], progress=lambda *at: calls.append(at))
    assert calls == [(0, 2), (1, 2), (2, 2)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": 1000}, "trials .* 100,000"),
        ({"seed": -1}, "seed"),
        ({"only": ["theorem-9"]}, "'theorem-9': the claims are rayleigh-rice"),
        ({"only": []}, "none given"),
        ({"only": 5}, "unknown claim 5"),
        ({"only": [["table-2"]]}, "unknown claim"),
        ({"scenario": "wifi.toml"}, "must be a Scenario"),
        ({"scenario": Scenario(Gaussian(0))}, "real error is zero"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        verify.claims(**options)
