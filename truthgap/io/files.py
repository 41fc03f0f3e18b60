"""Opening files, with errors that name the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from truthgap.model import InputError

AnyPath = str | PathLike[str]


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
        raise InputError(f"{place}: {error}") from None


def read_text(path: AnyPath, *, most_bytes: int) -> str:
    with Path(path).open("rb") as file:
        content = file.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise InputError(f"the file is larger than the limit of {most_bytes / 1e6:,.0f} MB")
    return content.decode("utf-8-sig")
