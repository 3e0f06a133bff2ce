"""Tells headings that are numbers, such as years, from a table's first row of data."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise

from edge_runtime.tables.numbers import readings

_YEARS = range(1900, 2101)
_ROWS_COMPARED = 8

# How far from the numbers below it a heading stands, in their own ranges.
_YEAR_APART, _NUMBER_APART = 3, 10


def is_heading(first: Sequence[str], below: Iterable[Sequence[str]], *, is_live: bool) -> bool | None:
    """Whether the first row with numbers holds the headings, or None if that cannot be told.

    The rows `below` a live stream's first are awaited only if it holds years or begins with an empty cell.
    """
    places = [index for index, cell in enumerate(first) if readings(cell)]
    if not all(re.fullmatch("[0-9]{1,9}", first[index]) for index in places):
        return False
    numbers = [int(first[index]) for index in places]
    steps = {after - before for before, after in pairwise(numbers)}
    are_years = all(each in _YEARS for each in numbers) and (min(steps) > 0 or max(steps) < 0)
    are_positions = numbers == list(range(len(numbers)))  # As a data frame with no names writes them.
    if are_positions and not first[0]:
        return True
    if not are_years and (min(steps) <= 0 or (is_live and first[0])):
        return False
    rows = [row for row in islice(below, _ROWS_COMPARED) if len(row) >= len(first)]
    columns = [[value for row in rows for value in readings(row[index]).values()] for index in places]
    if not all(columns):
        return False
    words_over_numbers = any(
        not readings(cell) and all(readings(row[index]) for row in rows) for index, cell in enumerate(first)
    )
    if are_years:
        if all(value in _YEARS for column in columns for value in column):
            return words_over_numbers
        if words_over_numbers or (len(rows) > 1 and _stand_apart(numbers, columns, _YEAR_APART)):
            return True
        return None if steps in ({1}, {-1}) or len(places) < len(first) else False
    over_fractions = are_positions and not any(row[index].lstrip("-").isdecimal() for row in rows for index in places)
    is_odd = over_fractions or _stand_apart(numbers, columns, _NUMBER_APART)
    return None if words_over_numbers or (len(rows) > 2 and is_odd) else False


def _stand_apart(numbers: list[int], columns: list[list[float]], ranges: float) -> bool:
    return all(
        max(min(column) - number, number - max(column)) > ranges * (max(column) - min(column))
        for number, column in zip(numbers, columns, strict=True)
    )
