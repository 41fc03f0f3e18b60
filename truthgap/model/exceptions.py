"""The errors that truthgap raises."""


class TruthgapError(Exception):
    """The base class of every error that truthgap raises on purpose."""


class InputError(TruthgapError, ValueError):
    """Bad input. The message names the cause."""


class NoFormulaError(TruthgapError):
    """The scenario is valid, but only a simulation can give its statistics."""

    def __str__(self) -> str:
        return (
            f"no exact prediction: {self.args[0]}; "
            "use `simulate.run` or `truthgap simulate` instead"
        )
