"""Proof that each claim on the correction can fail: `evaluate.positions` with a planted fault."""

from dataclasses import replace

import numpy as np
import pytest

from truthgap import evaluate, verify
from truthgap.evaluate import positions
from truthgap.verify.catalogue import correction


def use_algorithm_1(reference, estimate, **options):
    result = positions(reference, estimate, **options)
    return replace(result, real=result.paper)


def take_marks_as_independent(reference, estimate, **options):
    return positions(reference, estimate, **options | {"marking_time": 0})


def shuffle_sigmas(reference, estimate, marking_sigma, **options):
    shuffled = np.random.default_rng(0).permutation(marking_sigma)
    return positions(reference, estimate, marking_sigma=shuffled, **options)


def drop_blunders(reference, estimate, **options):
    kept = np.linalg.norm(reference.positions - estimate.positions, axis=1) < 30
    return positions(reference.positions[kept], estimate.positions[kept], **options)


def take_rows_as_independent(reference, estimate, **options):
    errors = np.random.default_rng(0).permutation(reference.positions - estimate.positions)
    return positions(evaluate.Errors(errors), **options)


def leave_the_warp_in(reference, estimate, truth_error, **options):
    return positions(reference, estimate, truth_error=replace(truth_error, warp=None), **options)


def trust_the_lines(reference, estimate, **options):
    return positions(evaluate.Errors(reference.positions - estimate.positions), **options)


FAULTS = {
    "deconvolution": use_algorithm_1,
    "lingering-truth": take_marks_as_independent,
    "row-sigmas": shuffle_sigmas,
    "blunders": drop_blunders,
    "slow-drift": take_rows_as_independent,
    "warped-map": leave_the_warp_in,
    "landmarks": trust_the_lines,
}


@pytest.mark.parametrize("claim", [claim.id for claim in correction.CLAIMS])
def test_a_planted_fault_is_caught(monkeypatch, claim):
    monkeypatch.setattr(evaluate, "positions", FAULTS[claim])
    result = verify.claims(only=claim)
    assert not result.passed, result
    assert all(each.observed > 0 for each in result[claim].comparisons), "it was only refused"


def test_intervals_that_ignore_a_slow_truth_are_caught(monkeypatch):
    def faulty(reference, estimate, **options):
        if options["intervals"]:
            return take_rows_as_independent(reference, estimate, **options | {"marking_time": 0})
        return positions(reference, estimate, **options)

    monkeypatch.setattr(evaluate, "positions", faulty)
    claim = verify.claims(only="lingering-truth")["lingering-truth"]
    assert (claim.verdict, claim.largest_deviation_at) == ("fails", "coverage, slow")
