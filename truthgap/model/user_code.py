"""A user's own code, as a correction or an error model: how it is named, run and told apart."""

import hashlib
import inspect
import os
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from truthgap.model.exceptions import InputError

_SHOWN_DIGITS = 12  # of a fingerprint in a description; two versions agree once in 1e14


@dataclass(frozen=True, repr=False)
class FileFunction:
    """A function that a file names as FILE.py:NAME. It holds its source, for workers elsewhere."""

    source: str
    path: str = field(compare=False)
    name: str

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Return the function's answer."""
        return self.load()(*args, **kwargs)

    def load(self) -> Callable[..., Any]:
        """Return the function. The source is run once in each process."""
        function: Callable[..., Any] | None = _run_source(self.source, self.path).get(self.name)
        if not callable(function):
            raise InputError(f"{self.path} has no function {self.name!r}")
        return function

    @property
    def address(self) -> str:
        """The text that names it in a file, whichever folder that is in."""
        return f"{os.path.abspath(self.path)}:{self.name}"

    def describe(self) -> str:
        """Return its address, and after a # a hash that changes with its file."""
        return f"{self.address}#{fingerprint(self)[:_SHOWN_DIGITS]}"

    def __repr__(self) -> str:
        return f"{os.path.basename(self.path)}:{self.name}"


@dataclass(frozen=True, repr=False)
class PythonObject:
    """A function or a distribution, in a table that describes a model. No file can name it."""

    value: Any

    def describe(self) -> str:
        """Return its name, and after a # a hash that changes with its code."""
        return f"{self!r}#{fingerprint(self.value)[:_SHOWN_DIGITS]}"

    def __repr__(self) -> str:
        return name_of(self.value)


@cache
def _run_source(source: str, path: str) -> dict[str, Any]:
    """Run a Python file's text, and return the names that it defines."""
    names: dict[str, Any] = {"__name__": __name__, "__file__": path}
    try:
        exec(compile(source, path, "exec"), names)
    except Exception as error:
        raise InputError(f"{path} raised {type(error).__name__}: {error}") from error
    return names


def name_of(function: object) -> str:
    """Return a function's name, or its type's. Unlike its repr, that is the same in every run."""
    if isinstance(function, FileFunction):
        return function.name
    return getattr(function, "__name__", type(function).__name__)


def fingerprint(function: object) -> str:
    """Return a hash of a function's code, and of all that it uses from its own module.

    A function that cannot be pickled gets a new fingerprint each time, so it is always run afresh.
    """
    if isinstance(function, FileFunction):
        return hashlib.sha256(function.source.encode()).hexdigest()

    import cloudpickle  # here, as most commands never need it

    module = inspect.getmodule(function)
    with ExitStack() as stack:
        # Otherwise a function that can be imported is pickled by its name alone.
        if module and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return hashlib.sha256(cloudpickle.dumps(function)).hexdigest()
        except Exception:  # An object that cannot be pickled may raise anything.
            return uuid.uuid4().hex
