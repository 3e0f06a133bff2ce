"""A linear fit to chosen columns, which can be saved and taken up again."""

import hashlib
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_runtime.errors import BadInput
from edge_runtime.lsq import LeastSquares, archive
from edge_runtime.lsq.blunders import are_blunders
from edge_runtime.lsq.layout import Array
from edge_runtime.tables.ledger import TAKEN, FileRows, Ledger
from edge_runtime.tables.numbers import is_blank, readings
from edge_runtime.tables.reader import Table

MAX_TERMS = 500

_BASE = "base_"

# With less redundancy than this, an estimated scatter is too unsure to reject rows by.
_LEAST_REDUNDANCY = 5


@dataclass(frozen=True, slots=True)
class Formula:
    """The columns and terms of a fit: y = intercept + a polynomial in each x."""

    y: str
    xs: list[str]
    sigma: str | None
    degree: int
    intercept: bool
    columns: list[int]
    """Where y, the xs and sigma stand in the table."""
    passed_over: list[int]
    """The columns that would have been chosen, had they begun with a number."""

    @classmethod
    def choose(
        cls, table: Table, y: str | None, xs: Sequence[str], sigma: str | None, degree: int, intercept: bool
    ) -> "Formula":
        """Build a formula from column names or numbers.

        By default y is the last column of numbers, and the other such columns are the xs.
        """
        cells = enumerate(zip(table.columns, table.first + [""] * len(table.columns), strict=False))
        # A column with no name is the row numbers that a data frame wrote.
        numeric = [index for index, (name, cell) in cells if name and (readings(cell) or is_blank(cell))]
        spread, inputs = [_find(table, sigma)] if sigma else [], [_find(table, x) for x in xs]
        free = [index for index in numeric if index not in spread + inputs]
        output = [_find(table, y)] if y else free[-1:]
        inputs = inputs or [index for index in free if index not in output]
        if not (output and inputs) or len(inputs) * degree > MAX_TERMS:
            raise BadInput(f"A fit needs a column for y, and 1 to {MAX_TERMS} terms in others. Give --y and --x.")
        names = [table.columns[index] for index in output + inputs + spread]
        used = output + inputs + spread
        texts = [index for index, name in enumerate(table.columns) if name and index not in numeric + used]
        roles = names[0], names[1:][: len(inputs)], sigma and names[-1]
        return cls(*roles, degree, intercept, used, [] if y and xs else texts)

    @property
    def terms(self) -> list[str]:
        """The name of each term, in the order of the unknowns."""
        powers = (x if power == 1 else f"{x}^{power}" for x in self.xs for power in range(1, self.degree + 1))
        return [*(["intercept"] if self.intercept else []), *powers]

    @property
    def key(self) -> str:
        """A hash that names the saved fit. The case and spacing of names, and the columns' places, do not matter."""
        names = [_plain(name) for name in (self.y, self.sigma or "", *self.terms)]
        return hashlib.sha256(repr(names).encode()).hexdigest()[:16]

    def equations(self, values: Array) -> tuple[Array, Array]:
        """Build the design matrix and the observations, of unit weight, from rows of y, the xs and sigma."""
        with np.errstate(over="ignore"):
            powers = values[:, 1 : 1 + len(self.xs), None] ** np.arange(1, self.degree + 1)
        design = np.hstack([np.ones((len(values), int(self.intercept))), powers.reshape(len(values), -1)])
        sigma = values[:, -1:] if self.sigma else 1
        return design / sigma, values[:, :1] / sigma


class Regression:
    """A sequential fit of one formula. With a `folder`, it resumes the fit saved there for the same formula."""

    def __init__(self, formula: Formula, folder: Path | None) -> None:
        self.formula, self._path = formula, folder and folder / f"adjust-{formula.key}.npz"
        self.fit = LeastSquares(len(formula.terms), ridge=0)
        self.ledger = Ledger({})
        self._base = LeastSquares(len(formula.terms), ridge=0)  # The rows that the ledger does not have.
        if self._path and self._path.exists():
            archive.load(self._path, self._restore)

    def add(self, values: Array, *, from_file: bool) -> None:
        """Add rows of y, the xs and sigma to the fit. A file's rows must then go into the ledger."""
        if len(values):
            equations = self.formula.equations(values)
            self.fit.add(*equations)
            if self._path and not from_file:
                self._base.add(*equations)

    def take_out(self, file: FileRows) -> None:
        """Solve again without a file's rows. Subtracting a gross error would cost the others' digits."""
        self.ledger.drop(file)
        self.fit = LeastSquares.from_arrays(self._base.to_arrays())
        for each in self.ledger.files:
            self.add(each.values[each.fates == TAKEN], from_file=True)

    def is_blunder(self, values: Array) -> bool:
        """Test whether one row is an outlier. With no sigma column, all rows pass until there is enough redundancy."""
        stated = self.formula.sigma is not None
        if not stated and self.fit.redundancy < _LEAST_REDUNDANCY:
            return False
        design, observed = self.formula.equations(values[None])
        return bool(are_blunders(self.fit, design[None], observed, stated=stated)[0])

    def save(self) -> None:
        """Write the fit and the record of its files to the folder, if there is one."""
        if self._path:
            base = {_BASE + name: array for name, array in self._base.to_arrays().items()}
            archive.save(self._path, self.fit.to_arrays() | base | self.ledger.to_arrays())

    def _restore(self, arrays: Mapping[str, Array]) -> None:
        base = {name.removeprefix(_BASE): array for name, array in arrays.items() if name.startswith(_BASE)}
        self.fit, self._base = LeastSquares.from_arrays(arrays), LeastSquares.from_arrays(base or arrays)
        self.ledger = Ledger(arrays)


def _plain(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _find(table: Table, name: str) -> int:
    """Find a column by its name, in any case or spacing, or by its number from 1."""
    exact = [index for index, column in enumerate(table.columns) if column == name]
    found = exact or [index for index, column in enumerate(table.columns) if _plain(column) == _plain(name)]
    if not found and name.isdecimal() and 1 <= int(name) <= len(table.columns):
        return int(name) - 1
    if len(found) != 1:
        problem = "There is no column" if not found else "There is more than one column"
        raise BadInput(f"{problem} '{name}'. Give a number from 1, or one of: {', '.join(table.columns)}.")
    return found[0]
