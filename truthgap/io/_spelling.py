"""How people spell numbers, dates, missing values and headers."""

import re
import unicodedata
from decimal import Decimal

from truthgap.model import InputError

MISSING = frozenset(["", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "nat", "null", "none", "-"])
NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,3})?", re.ASCII)
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' \xa0\u202f])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
TIME_OF_DAY = re.compile(r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?: ?([ap])m)?", re.I)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
DATE = re.compile(
    r"([a-z]{3,9},? )?"
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d{8}(?=T)|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}"
    rf"|\d\d?[- ]{_MONTH}[- ](\d\d){{1,2}}|{_MONTH} +\d\d?,? \d{{4}})"
    r"((T|,? +)\d\d?:?\d\d(:?\d\d([.,]\d+)?)?( ?[ap]m)? ?(Z|UTC|GMT)?([+-]\d\d(:?\d\d)?)?)?",
    re.I,
)
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")


def is_value(cell: str) -> bool:
    return any(form.fullmatch(cell) for form in (NUMBER, GROUPED, TIME_OF_DAY, DATE))


def is_text(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_value(cell)


def cell_text(value: object) -> str:
    """A workbook's or a DataFrame's cell, as it would be typed."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


def number(cell: str, mark: str, shift: int = 0) -> float:
    """A cell times 10**-shift, in a table whose decimal mark is `mark`."""
    text = cell.replace("\N{MINUS SIGN}", "-")
    grouped = GROUPED.fullmatch(text)
    if NUMBER.fullmatch(text):
        if grouped and grouped[1] != mark:
            raise InputError(
                f"{cell!r} may have a decimal mark or a thousands separator; "
                "save the numbers with decimal points and no separators"
            )
    elif grouped:
        text = text.replace(grouped[1], "")
    elif text.lower() in MISSING:
        return float("nan")
    elif text.lower() in ("true", "false"):
        return float(text.lower() == "true")
    else:
        raise InputError(f"{cell[:40]!r} is not a number")
    text = text.replace(",", ".")
    return float(Decimal(text).scaleb(-shift) if shift else text)


def words(header: str) -> list[str]:
    """A header without case, accents, punctuation or anything in brackets."""
    bare = unicodedata.normalize("NFKD", _BRACKETS.sub(" ", header)).casefold()
    return re.findall(r"[^\W_]+", "".join(c for c in bare if not unicodedata.combining(c)))


def key(header: str) -> str:
    return "".join(words(header))


def unit(header: str) -> str:
    """What a header has in brackets, or else its last word: `ms` for `t (ms)` and for `t_ms`."""
    found = _BRACKETS.findall(header) or words(header)[1:] or [""]
    return unicodedata.normalize("NFKD", found[-1]).strip().casefold()
