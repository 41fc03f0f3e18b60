"""How much work a prediction may take, and the refusal beyond that."""

from truthgap.model import NoFormulaError

MAX_GAUSSIANS = 2_000_000  # in one sum, at a few microseconds each


def check_cost(gaussians: float, limit: float = MAX_GAUSSIANS) -> None:
    """Raise `NoFormulaError` if a sum would take more Gaussians than the limit."""
    if gaussians > limit:
        raise NoFormulaError(
            f"this scenario's vectors, points, Student t scales and site combine into at least "
            f"{gaussians:,.0f} Gaussians, over the limit of {limit:,.0f}"
        )
