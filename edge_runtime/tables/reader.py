"""Finds the header and the rows in delimited text, without waiting for its end."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, tee

from edge_runtime.errors import BadInput
from edge_runtime.tables.headings import is_heading
from edge_runtime.tables.numbers import decimal_signs, is_blank, readings

MAX_LINE = 100_000
_MAX_PREAMBLE = 200

ENCODING_ADVICE = (
    "Save it as CSV UTF-8, or name its encoding: --encoding windows-1252 for Excel's plain CSV in Western countries, "
    "or --encoding utf-16 for its Unicode text."
)

_DELIMITERS = "\t;|, "
_OPEN_QUOTE = re.compile(r'(^|[\t;|,]) *"(""|[^"])*\Z')  # At the start of a cell, so not for inches.
_UNIT = re.compile(r"[(\[].*[)\]]|.{0,3}")
_SUMMARY = re.compile(r"(grand |sub)?totals?|sum|mean|average", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Row:
    """The cells of one row, with its line number in the input."""

    line: int
    cells: list[str]


class Table:
    """A streaming reader of delimited text. Skips titles, comments, empty rows, repeated headers and totals."""

    def __init__(
        self,
        lines: Iterable[str],
        name: str,
        decimal: str | None = None,
        header: bool | None = None,
        *,
        is_live: bool = False,
    ) -> None:
        """`header` says whether a first row of numbers holds the headings. A live table is not read far ahead."""
        self._name, self._decimal = name, decimal
        self._lines: Iterator[tuple[int, str]] = self._records(lines)
        before, first, self._delimiter = self._find_first_row()
        self.first = _split(first[1], self._delimiter)
        width = len(_trimmed(self.first))
        above = [(number, _split(line.lstrip("#"), self._delimiter)) for number, line in before]
        wide = [(number, cells) for number, cells in above if len(cells) >= width and not any(map(readings, cells))]
        if not (wide and len(_trimmed(wide[-1][1])) >= width):
            # Headings with a single year among them.
            wide += [(number, cells) for number, cells in above[-1:] if len(cells) >= width and _has_year(cells)]
        has_names = bool(wide) and len(_trimmed(wide[-1][1])) >= width
        if not has_names and (self._is_heading(first[0], is_live) if header is None else header):
            wide = [(first[0], self.first)]
            before, first, _ = self._find_first_row(self._delimiter)
            before = [each for each in before if not _are_units(_split(each[1], self._delimiter))]
            self.first = _split(first[1], self._delimiter)
        last_heading = wide[-1][0] if wide else first[0]
        if len(wide) > 1 and _are_units(wide[-1][1]):
            wide.pop()
        names = _trimmed(wide[-1][1]) if wide else []
        self.columns = names + [str(number) for number in range(len(names) + 1, width + 1)]
        self.has_numbers_as_headings = any(map(readings, names))
        # A row of numbers alone is data, even if it equals the headings.
        self._header = None if all(map(readings, self.columns)) else self.columns
        # Rows with a flaw may stand between the header and the first good row.
        self._lines = chain([each for each in before if each[0] > last_heading], [first], self._lines)

    def rows(self) -> Iterator[Row]:
        """Yield the remaining rows of data, padded to the table's width. A row with too many cells raises BadInput."""
        for number, line in self._lines:
            cells = _trimmed(_split(line, self._delimiter))
            if line.lstrip().startswith(("#", "```")) or cells == self._header or _is_total(cells):
                continue
            if len(cells) > len(self.columns):
                raise BadInput(
                    f"{self._name}, line {number} has {len(cells)} cells, and the table {len(self.columns)} columns. "
                    "Put quotes around a value that holds the separator."
                )
            yield Row(number, cells + [""] * (len(self.columns) - len(cells)))

    def learn_notation(self, rows: Iterable[Row], columns: Sequence[int]) -> None:
        """Settle on the decimal sign, if these rows prove one."""
        if not self._decimal and len(signs := decimal_signs(row.cells[i] for row in rows for i in columns)) == 1:
            (self._decimal,) = signs

    def require_text(self, rows: Sequence[Row], column: int) -> None:
        """Check that a column is text, and not numbers with a flawed first cell.

        If most of its cells are numbers, the first flawed cell raises BadInput.
        """
        if 2 * sum(bool(readings(row.cells[column])) for row in rows) > len(rows):
            for row in rows:
                self.values(row, [column])

    def values(self, row: Row, columns: Sequence[int]) -> list[float] | None:
        """Parse the row's cells in `columns` as numbers. Returns None if one of those cells is blank."""
        if any(is_blank(row.cells[column]) for column in columns):
            return None
        self.learn_notation([row], columns)
        return [self._number(row, column) for column in columns]

    def _number(self, row: Row, column: int) -> float:
        cell = row.cells[column]
        found, place = readings(cell), f"{self._name}, line {row.line}, column '{self.columns[column]}': {cell[:40]!r}"
        if not found:
            raise BadInput(f"{place} is not a number. Correct or empty the cell, or choose other columns.")
        if self._decimal in found:
            return found[self._decimal]
        if self._decimal:
            raise BadInput(f"{place} does not have the decimal sign '{self._decimal}'. Use one sign throughout.")
        # A table that is separated by commas has no decimal comma, nor does a program's output.
        if len(set(found.values())) == 1 or ("," not in cell and self._delimiter != ";"):
            return next(iter(found.values()))
        meanings = " or ".join(f"{value:g}" for value in found.values())
        raise BadInput(f"{place} may mean {meanings}. Say which with --decimal . or --decimal ,")

    def _records(self, lines: Iterable[str]) -> Iterator[tuple[int, str]]:
        """The lines that hold something, with their numbers. A quoted cell may go on over several."""
        record = ""
        for number, line in enumerate(lines, 1):
            record += line
            if len(record) >= MAX_LINE or "\0" in line:
                raise BadInput(
                    f"{self._name}, line {number} is too long, or is not text in this encoding. " + ENCODING_ADVICE
                )
            if not (record.count('"') % 2 and _OPEN_QUOTE.search(record)):
                if record.strip(f'{_DELIMITERS}"\r\n\x1a'):
                    yield number, record
                record = ""
        if record:
            raise BadInput(f"{self._name} has a quote that is never closed: {record[:40]!r}")

    def _is_heading(self, line: int, is_live: bool) -> bool:
        self._lines, ahead = tee(self._lines)
        below = (_split(text, self._delimiter) for _, text in ahead)
        rows = (cells for cells in below if any(map(readings, cells)) and not _is_total(cells))
        if (answer := is_heading(_trimmed(self.first), rows, is_live=is_live)) is None:
            raise BadInput(
                f"{self._name}, line {line} may hold headings or data: {', '.join(self.first)[:60]}. "
                "Say which with --header or --no-header."
            )
        return answer

    def _find_first_row(self, delimiters: str = _DELIMITERS) -> tuple[list[tuple[int, str]], tuple[int, str], str]:
        """The lines before the first with two numbers, that line, and what separates its cells."""
        before: list[tuple[int, str]] = []
        for number, line in self._lines:
            for delimiter in "" if line.lstrip().startswith("#") else delimiters:
                cells = _split(line, delimiter)
                numbers = sum(bool(readings(cell)) for cell in cells)
                # Spaces also separate the words of a title, so then every cell must be a number.
                if numbers >= (max(2, len(cells)) if delimiter == " " else 2):
                    return before, (number, line), delimiter
            before.append((number, line))
            if len(before) > _MAX_PREAMBLE:
                break
        raise BadInput(f"{self._name} has no row with two numbers near its start. It must be a table of numbers.")


def _split(line: str, delimiter: str) -> list[str]:
    reader = csv.reader([re.sub(r"[\r\n\x1a]", " ", line).strip(" ")], delimiter=delimiter, skipinitialspace=True)
    return [" ".join(cell.split()) for cell in next(reader, [])]


def _is_total(cells: list[str]) -> bool:
    return any(_SUMMARY.fullmatch(cell.rstrip(":")) for cell in cells[:2])


def _has_year(cells: list[str]) -> bool:
    years = [cell for cell in cells if re.fullmatch("(19|20)[0-9][0-9]", cell)]
    return len(years) == sum(bool(readings(cell)) for cell in cells) == 1 and not any(map(is_blank, _trimmed(cells)))


def _are_units(cells: list[str]) -> bool:
    if any(map(readings, cells)):
        return False
    return all(_UNIT.fullmatch(cell) for cell in cells) and not all(re.fullmatch("[a-z]", cell) for cell in cells)


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]
