"""How much work a prediction may take, and the refusal beyond that."""

from truthgap.model import TruthgapError

MOST_TERMS = 2_000_000  # Gaussians in one sum, at a few microseconds each


class NoFormulaError(TruthgapError):
    """The scenario is valid, but only a simulation can give its statistics."""

    def __str__(self) -> str:
        return (
            f"no exact prediction: {self.args[0]}; "
            "use `simulate.run` or `truthgap simulate` instead"
        )


def afford(terms: float, most: float = MOST_TERMS) -> None:
    if terms > most:
        raise NoFormulaError(
            f"this scenario's vectors, points, Student t scales and site combine into at least "
            f"{terms:,.0f} Gaussians, over the limit of {most:,.0f}"
        )
