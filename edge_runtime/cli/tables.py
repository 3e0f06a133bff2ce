"""The command that fits a table."""

import math
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from enum import Enum
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from edge_runtime.cli import output
from edge_runtime.cli.output import complain, emit, say
from edge_runtime.cli.target import Target
from edge_runtime.errors import BadInput
from edge_runtime.results.words import count

if TYPE_CHECKING:
    from edge_runtime.lsq.layout import Array
    from edge_runtime.tables.reader import Table
    from edge_runtime.tables.regression import Formula, Regression

_LOOKAHEAD = 1000
_SAVE_SECONDS = 5.0


class Decimal(str, Enum):
    """The decimal signs that a table may use."""

    point = "."
    comma = ","


def adjust(
    file: Annotated[str, typer.Argument(metavar="FILE.csv", help="A table, or - for standard input.")] = "-",
    y: Annotated[str | None, typer.Option("--y", metavar="COLUMN", help="Default: the last column of numbers.")] = None,
    x: Annotated[list[str] | None, typer.Option("--x", metavar="COLUMN", help="Default: all the others.")] = None,
    sigma: Annotated[str | None, typer.Option(metavar="COLUMN", help="The standard deviation of each y.")] = None,
    degree: Annotated[int, typer.Option(min=1, max=20, help="Fit a polynomial in each x.")] = 1,
    intercept: Annotated[bool, typer.Option(help="Fit a constant term.")] = True,
    reject: Annotated[bool, typer.Option("--reject", help="Test each row first, and leave out blunders.")] = False,
    every: Annotated[int | None, typer.Option(min=0, metavar="N", help="Print after every N rows too.")] = None,
    decimal: Annotated[Decimal | None, typer.Option(help="The decimal sign, where the table leaves it open.")] = None,
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether a first row of numbers holds the headings.")
    ] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="Such as windows-1252 or utf-16.")] = "utf-8-sig",
    replace: Annotated[
        bool | None, typer.Option("--replace/--append", help="Whether the file corrects one that is in the state.")
    ] = None,
    *,
    target: Target,
) -> None:
    """Fit columns of a table as its rows arrive. With --state, the fit is kept and goes on from there."""
    from edge_runtime.store.folder import FITS, writer_lock
    from edge_runtime.tables.reader import Table
    from edge_runtime.tables.regression import Formula, Regression

    with ExitStack() as stack:
        # Only a state that was named: unrelated tables must not pile up in one fit unasked.
        folder = target.folder / FITS if target.state or target.spot or os.environ.get("EDGE_RUNTIME_STATE") else None
        if folder:
            stack.enter_context(writer_lock(folder))
        source = sys.stdin.fileno() if file == "-" else file
        try:
            text = stack.enter_context(open(source, encoding=encoding, closefd=file != "-"))
        except LookupError:
            raise typer.BadParameter(f"There is no text encoding '{encoding}'. Try windows-1252 or utf-16.") from None
        name = "the input" if file == "-" else file
        table = Table(_lines(text, name), name, decimal and decimal.value, header, is_live=not text.seekable())
        if table.has_numbers_as_headings and header is None:
            complain(f"The columns are headed {', '.join(table.columns)[:200]}.")
        regression = Regression(Formula.choose(table, y, x or [], sigma, degree, intercept), folder)
        rows = _numbers(table, regression.formula, look_ahead=text.seekable())
        feed = _Feed(regression, reject, target.as_json, every if every is not None else int(not text.seekable()))
        if text.seekable():
            feed.take_file(Path("/dev/stdin" if file == "-" else file), rows, replace)
        else:
            feed.follow(rows)
        feed.finish()


def _lines(text: TextIO, name: str) -> Iterator[str]:
    from edge_runtime.tables.reader import ENCODING_ADVICE, MAX_LINE

    try:
        yield from iter(partial(text.readline, MAX_LINE), "")
    except UnicodeError:
        raise BadInput(f"{name} is not {text.encoding.removesuffix('-sig').upper()} text. {ENCODING_ADVICE}") from None


def _numbers(table: "Table", formula: "Formula", *, look_ahead: bool) -> Iterator[list[float]]:
    """Each row's line number and values."""
    rows = table.rows()
    table.learn_notation(ahead := list(islice(rows, _LOOKAHEAD if look_ahead else 0)), formula.columns)
    for column in formula.passed_over:
        table.require_text(ahead, column)
        complain(f"The column '{table.columns[column]}' begins with text, and is left out.")
    for row in chain(ahead, rows):
        if (values := table.values(row, formula.columns)) is None:
            complain(f"Line {row.line} has an empty cell, and is left out.")
        elif not all(map(math.isfinite, values)) or (formula.sigma and values[-1] <= 0):
            raise BadInput(f"Line {row.line} has a number that is too large, or a sigma that is not above 0.")
        else:
            yield [row.line, *values]


class _Feed:
    def __init__(self, regression: "Regression", reject: bool, as_json: bool, every: int) -> None:
        self._regression, self._reject, self._as_json, self._every = regression, reject, as_json, every
        self._printed_at: int | None = None

    def take_file(self, path: Path, rows: Iterator[list[float]], replace: bool | None) -> None:
        """A file is taken whole or not at all, and only as far as it is new."""
        import numpy as np

        regression = self._regression
        table = np.fromiter(chain.from_iterable(rows), np.float64).reshape(-1, 1 + len(regression.formula.columns))
        intake = regression.ledger.intake(path, values := table[:, 1:], replace)
        if intake.earlier and intake.replaces:
            regression.take_out(intake.earlier)
            complain(f"The file has changed, and replaces the {count(len(intake.earlier.values), 'row')} that it had.")
        elif intake.known:
            complain(f"The first {count(intake.known, 'row')} were taken in before.")
        elif regression.fit.rows:
            complain(f"The file counts as new, and joins the {count(regression.fit.rows, 'row')} in the fit.")
        new = table[intake.known :]
        if self._reject or self._every:
            taken = np.array([self._take(row, from_file=True) for row in new])
        else:
            regression.add(new[:, 1:], from_file=True)
            taken = np.ones(len(new))
        regression.ledger.record(path, values, intake, taken)
        regression.save()

    def follow(self, rows: Iterator[list[float]]) -> None:
        """Until the stream ends, fails or is interrupted. What was taken in is saved in each case."""
        import numpy as np

        signal.signal(signal.SIGTERM, signal.default_int_handler)
        saved_at = -math.inf
        try:
            for row in rows:
                self._take(np.array(row), from_file=False)
                if time.monotonic() - saved_at > _SAVE_SECONDS:
                    self._regression.save()
                    saved_at = time.monotonic()
        except KeyboardInterrupt:
            pass
        finally:
            self._regression.save()

    def finish(self) -> None:
        fit, formula = self._regression.fit, self._regression.formula
        if self._as_json:
            if self._printed_at != fit.rows:
                self._print()
            return
        rows = ([term, *_digits(value, error)] for term, (value, error) in self._estimates().items())
        output.table([f"{formula.y} =", "estimate", "± σ"], rows, right=[1, 2])
        scatter = f", residual standard deviation {math.sqrt(fit.variance_factor[0]):.4g}" if fit.redundancy else ""
        say(f"\n{count(fit.rows, 'row')}{scatter}")

    def _take(self, row: "Array", *, from_file: bool) -> bool:
        if self._reject and self._regression.is_blunder(row[1:]):
            complain(f"Line {row[0]:.0f} is a blunder, and is left out.")
            return False
        self._regression.add(row[None, 1:], from_file=from_file)
        if self._every and self._regression.fit.rows % self._every == 0:
            self._print()
        return True

    def _estimates(self) -> dict[str, tuple[float | None, float | None]]:
        fit = self._regression.fit
        results = enumerate(zip(self._regression.formula.terms, fit.solution[:, 0], fit.sigma[:, 0], strict=True))
        return {
            term: (None if index in fit.undetermined else float(value), None if math.isnan(error) else float(error))
            for index, (term, value, error) in results
        }

    def _print(self) -> None:
        fit, estimates = self._regression.fit, self._estimates()
        self._printed_at = fit.rows
        if self._as_json:
            emit(
                rows=fit.rows,
                y=self._regression.formula.y,
                estimates={term: value for term, (value, _) in estimates.items()},
                sigma={term: error for term, (_, error) in estimates.items()},
                variance_factor=float(fit.variance_factor[0]) if fit.redundancy else None,
            )
        else:
            terms = (f"{term} {' ± '.join(filter(None, _digits(*each)))}" for term, each in estimates.items())
            say(f"{count(fit.rows, 'row')}: {', '.join(terms)}")


def _digits(value: float | None, error: float | None) -> tuple[str, str]:
    return "undetermined" if value is None else f"{value:.10g}", "" if error is None else f"{error:.3g}"
