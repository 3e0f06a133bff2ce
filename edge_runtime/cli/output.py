"""Results on standard output, as JSON lines or for people. Everything else goes to standard error."""

import json
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TextIO, TypeVar

_Item = TypeVar("_Item")

# A confusion matrix with more classes than this does not fit a terminal.
WIDEST_MATRIX = 12


def printable(text: object) -> str:
    """Escape what cannot be printed: a file name may hold terminal escapes, or bytes that are no text."""
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in str(text))


def say(text: object) -> None:
    """Print a line on standard output, with unprintable characters escaped."""
    print(printable(text), flush=True)


def complain(text: object) -> None:
    """Print a line on standard error, with unprintable characters escaped."""
    print(printable(text), file=sys.stderr, flush=True)


def emit(*records: object, **fields: object) -> None:
    """Print one JSON object, from the fields of dataclasses and the keywords."""
    import msgspec

    merged = {key: value for record in records for key, value in msgspec.to_builtins(record).items()}
    print(json.dumps(merged | fields, default=msgspec.to_builtins), flush=True)


def report(as_json: bool, sentence: str, /, *records: object, **fields: object) -> None:
    """Print a result: the records and fields as JSON, or else the sentence."""
    if as_json:
        emit(*records, **fields)
    else:
        say(sentence)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], right: Iterable[int] = ()) -> None:
    """Print a table. Columns are aligned to the left, except those numbered in `right`. No cell is cut short."""
    from rich.cells import cell_len

    lines = [[printable(cell).replace("\n", "\\n") for cell in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["─" * width for width in widths])
    numeric = set(right)
    for line in lines:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = (
            gap + cell if i in numeric else cell + gap for i, (cell, gap) in enumerate(zip(line, gaps, strict=True))
        )
        print("  ".join(cells).rstrip())


def with_progress(items: Iterable[_Item], total: int, doing: str) -> Iterator[_Item]:
    """Yield the items, with a progress bar if there are several and standard error is a terminal."""
    if total < 2 or not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        yield from bar.track(items, total, description=doing)


def share(value: float | None, digits: int = 0) -> str:
    """A fraction as a percentage, or an empty string for None."""
    return "" if value is None else f"{value:.{digits}%}"


def matrix(confusion: Mapping[str, Mapping[str, int]], classes: Sequence[str]) -> None:
    """Print a confusion matrix: true classes down, answers across, and each row's share of right ones."""
    rows = (
        [name, *(row.get(best) or "·" for best in classes), share(row.get(name, 0) / sum(row.values()), 1)]
        for name, row in confusion.items()
    )
    table(["is ↓  said →", *classes, "right"], rows, right=range(1, len(classes) + 2))


class LogHandler(logging.Handler):
    """Sends log records to standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        """Print a record, with a priority before each line if systemd is collecting them."""
        # journald reads a priority from the start of each line.
        priority = f"<{3 if record.levelno >= logging.ERROR else 4}>" if is_journal(sys.stderr) else ""
        complain("\n".join(priority + line for line in self.format(record).splitlines()))


def is_journal(stream: TextIO) -> bool:
    """Whether systemd has connected this stream to its log. Programs in a terminal inherit the variable too."""
    if not (named := os.environ.get("JOURNAL_STREAM")):
        return False
    status = os.fstat(stream.fileno())
    return named == f"{status.st_dev}:{status.st_ino}"
