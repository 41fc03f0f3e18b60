"""The two loops that touch every byte of a table. They are compiled for large files only."""

import numpy as np
from numpy.typing import NDArray

from truthgap.model.checks import FloatArray

Offsets = NDArray[np.int32]

LARGE = 2_000_000  # bytes; below this, starting Numba takes longer than it saves
TAB, NEWLINE, SPACE, QUOTE, HASH, PERCENT, PLUS, MINUS, SLASH, ZERO = b'\t\n "#%+-/0'
UPPER_A, UPPER_E, UPPER_Z, LOWER_E = b"AEZe"
POWERS = np.array([float(10**k) for k in range(23)])  # all that a float holds exactly


def split(
    data: bytes, separator: int, edges: Offsets, firsts: Offsets, lines: Offsets
) -> tuple[int, int, int]:
    """Find the cells of `data`, which ends in a newline, passing over blank and comment lines.

    Cell c of row r lies between `edges[firsts[r] + c]` and the next edge. A space as `separator`
    means any run of blanks. Returns the number of rows, the number of comments after the second
    row, and the line of a quote that is never closed, or 0.
    """
    rows = used = comments = at = 0
    line, size = 1, len(data)
    while at < size:
        firsts[rows], lines[rows], edges[used] = used, line, at - 1
        end = used + 1
        filled = begun = quoted = False
        while True:
            byte = data[at]
            if byte > PERCENT and byte != separator:
                filled = begun = True
            elif byte == QUOTE and (quoted or not begun or data[at - 1] == QUOTE):
                quoted, begun = not quoted, True
            elif byte == NEWLINE:
                line += 1
                if not quoted:
                    break
                if at + 1 == size:
                    return rows, comments, int(lines[rows])
            elif quoted:
                pass
            elif byte == separator or (byte == TAB and separator == SPACE):
                if begun or separator != SPACE:
                    edges[end] = at
                    end += 1
                begun = False
            elif byte in (HASH, PERCENT) and end == used + 1 and not begun:
                # Under a header, "#N/A" and "#DIV/0!" are a spreadsheet's cells.
                if rows and UPPER_A <= data[at + 1] <= UPPER_Z and SLASH <= data[at + 2] <= UPPER_Z:
                    filled = begun = True
                else:
                    comments += rows > 1
                    while data[at + 1] != NEWLINE:
                        at += 1
            elif byte > SPACE:
                filled = begun = True
            at += 1
        if filled:
            if begun or separator != SPACE:
                edges[end] = at
                end += 1
            rows, used = rows + 1, end
        at += 1
    firsts[rows] = used
    return rows, comments, 0


def parse(data: bytes, before: Offsets, after: Offsets, mark: int, shift: int) -> FloatArray:
    """Plain decimals times 10**-shift. Any other cell is left infinite, for Python to judge."""
    numbers = np.full(len(before), np.inf)
    for row in range(len(before)):
        at, end = before[row] + 1, after[row]
        while at < end and data[at] == SPACE:
            at += 1
        while at < end and data[end - 1] == SPACE:
            end -= 1
        sign = -1.0 if data[at] == MINUS else 1.0
        at += data[at] in (MINUS, PLUS)
        whole, digits, point = np.uint64(0), 0, -1
        while at < end and whole < np.uint64(10**18):
            if ZERO <= data[at] <= ZERO + 9:
                whole = whole * np.uint64(10) + np.uint64(data[at] - ZERO)
                digits += 1
            elif data[at] == mark and point < 0:
                point = digits
            else:
                break
            at += 1
        places = shift + (digits - point if point >= 0 else 0)
        if 2 < end - at < 6 and data[at] in (LOWER_E, UPPER_E) and data[at + 1] in (MINUS, PLUS):
            direction, exponent = (1 if data[at + 1] == MINUS else -1), 0
            at += 2
            while at < end and ZERO <= data[at] <= ZERO + 9:
                exponent = 10 * exponent + int(data[at] - ZERO)
                at += 1
            places += direction * exponent
        if at != end or not digits or not 0 <= places < len(POWERS):
            continue
        power = POWERS[places]
        value = float(whole) / power
        if whole > np.uint64(2**53):
            # The digits overflow a float. Add what the division left over, from exact halves.
            low = whole & np.uint64(2047)
            v, p = np.float64(np.float32(value)), np.float64(np.float32(power))
            rest = float(whole - low) - v * p - v * (power - p) - (value - v) * p
            value += (rest - (value - v) * (power - p) + float(low)) / power
        numbers[row] = sign * value
    return numbers
