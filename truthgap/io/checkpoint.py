"""Finished pieces of a long job, kept on disk so that a killed run can go on where it stopped."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from truthgap.io.files import AnyPath, naming
from truthgap.model import InputError

_HEADER = b"truthgap checkpoint 1"


class Checkpoint:
    """A file of values by key, one to a line. A line that a kill cut short is ignored.

    Parameters
    ----------
    path : str or path
        The file, which is created if it is missing. Any other kind of file is refused.

    Attributes
    ----------
    finished : dict
        The values that the file held when it was opened.
    """

    def __init__(self, path: AnyPath) -> None:
        self.path = Path(path)
        self.finished: dict[str, Any] = {}
        with naming(path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            lines = self.path.read_bytes().splitlines() if self.path.exists() else []
            if not lines:
                self.path.write_bytes(_HEADER)
            elif lines[0] != _HEADER:
                raise InputError("this is not a checkpoint, so it is left alone")
        for line in lines[1:]:
            with suppress(ValueError):
                self.finished.update(json.loads(line))

    def add(self, key: str, value: object) -> None:
        """Append a value, which JSON must be able to hold."""
        with naming(self.path), self.path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps({key: value}))


@contextmanager
def reserving(path: Path) -> Iterator[None]:
    """Keep other runs from a checkpoint's file, and remove it once the block has succeeded.

    The lock is the operating system's, so it ends with the process, even after a kill.
    """
    with naming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("ab")
    with file:
        if not _lock(file, path):
            raise InputError(
                f"another run is writing {path.with_suffix('')}.*; "
                "wait for it to end, or choose another folder with --out"
            )
        is_finished = False
        try:
            yield
            is_finished = True
        finally:
            if sys.platform == "win32":  # It cannot remove an open file.
                file.close()
            with suppress(OSError):
                if is_finished or not path.stat().st_size:
                    path.unlink()


def _lock(file: IO[bytes], path: Path) -> bool:
    """Lock an open file, and return False if another process has it. Without locks, go on."""
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The run that had the lock may have removed the file since it was opened here.
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except (BlockingIOError, FileNotFoundError):
        return False
    except OSError:  # Some network file systems have no locks.
        return True
