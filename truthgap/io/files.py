"""Opening files, with errors that name the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from truthgap.model import InputError

AnyPath = str | PathLike[str]


class NoRowsError(InputError):
    """A table is empty, which for a list of detections is a result and no mistake."""


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put `place` in front of any complaint about input."""
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{place}: this is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{place}: {error.strerror or error}") from None
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None


def check_size(path: AnyPath, most_bytes: int) -> None:
    _check_length(Path(path).stat().st_size, most_bytes)


def read_text(path: AnyPath, *, most_bytes: int) -> str:
    check_size(path, most_bytes)
    with Path(path).open("rb") as file:
        content = file.read(most_bytes + 1)
    _check_length(len(content), most_bytes)  # A pipe has no size until it is read.
    return content.decode("utf-8-sig")


def _check_length(length: int, most: int) -> None:
    if length > most:
        raise InputError(f"the file is larger than the limit of {most / 1e6:,.0f} MB")
