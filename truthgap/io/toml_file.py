"""What all of truthgap's TOML files share: a format version, and no unknown keys."""

import inspect
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

import msgspec

from truthgap.io.files import AnyPath, read_text
from truthgap.model import InputError

FORMAT = 1
MOST_BYTES = 20_000_000

T = TypeVar("T")


def read_toml(path: AnyPath) -> dict[str, Any]:
    """A file's content, less its `format`, which is 1 where it is left out."""
    try:
        content: dict[str, Any] = msgspec.toml.decode(read_text(path, most_bytes=MOST_BYTES))
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}") from None
    if (version := content.pop("format", FORMAT)) != FORMAT:
        raise InputError(f"format {version!r} is unknown; this release reads format {FORMAT}")
    return content


def checked(table: object, known: Collection[str]) -> Mapping[str, Any]:
    """`table`, once it is sure to be a table with none but the known keys."""
    if not isinstance(table, Mapping):
        raise InputError(f"expected a table with keys such as {next(iter(known))}, not {table!r}")
    for key in table:
        if key not in known:
            close = get_close_matches(str(key).lower(), known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"
            raise InputError(f"unknown key {key!r}; {hint}")
    return table


def build(maker: Callable[..., T], table: object) -> T:
    """Call `maker` with a table's keys as its arguments, so files and Python cannot drift apart."""
    parameters = inspect.signature(maker).parameters
    arguments = checked(table, parameters)
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in arguments:
            raise InputError(f"{name} is missing")
    return maker(**arguments)
