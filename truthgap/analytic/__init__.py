"""Formulas: the paper's as printed (`paper`), and the exact Rayleigh and Rice ones (`rice`)."""

from truthgap.analytic import paper, rice

__all__ = ["paper", "rice"]
