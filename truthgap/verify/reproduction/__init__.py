"""The data behind the paper's figures and tables, and each number that it prints beside ours.

- `printed`: the numbers as the paper prints them.
- `theory`: the curves of Figures 3 to 6, which need no data.
- `experiments`: the paper's experiment (Figures 8 to 12), on any errors or on a user's pairs.
- `stand_in`: a synthetic real error in place of the paper's data, and the paper's claims on it.
- `smoothest`: the search for the least rough mixture, which gives the stand-in.
- `comparison`: `reproduce`, which sets each printed number beside ours.
"""

from truthgap.verify.reproduction import printed, theory
from truthgap.verify.reproduction.comparison import Reproduction, reproduce
from truthgap.verify.reproduction.experiments import (
    PERCENTILE_LEVELS,
    Experiment,
    NormSample,
    OwnData,
    experiment,
    reproduce_on_pairs,
)

__all__ = [
    "PERCENTILE_LEVELS",
    "Experiment",
    "NormSample",
    "OwnData",
    "Reproduction",
    "experiment",
    "printed",
    "reproduce",
    "reproduce_on_pairs",
    "theory",
]
