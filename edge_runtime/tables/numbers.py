"""Reads numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import re
import unicodedata
from collections.abc import Iterable

_BLANKS = frozenset({"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"})

_SPACING = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
_CURRENCY = re.compile(r"\s*[$€£¥]\s*")


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+|[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}|\d+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?", re.ASCII)


_NOTATIONS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def is_blank(cell: str) -> bool:
    """Test whether a cell is empty or marks a missing value, as "-" and "n/a" do."""
    return cell.strip().lower() in _BLANKS


def readings(cell: str) -> dict[str, float]:
    """Parse a cell as a number, and give its value for each decimal sign that fits.

    >>> readings("1,234"), readings("1.234,5"), readings("abc")
    ({'.': 1234.0, ',': 1.234}, {',': 1234.5}, {})
    """
    text = unicodedata.normalize("NFKC", cell).strip().removeprefix("'").replace("−", "-")
    text = _SPACING.sub("", _CURRENCY.sub("", text))
    if text.startswith("(") and text.endswith(")"):  # As accountants write a loss.
        text = f"-{text[1:-1]}"
    elif text.endswith("-"):
        text = f"-{text[:-1]}"
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").strip()
    return {
        sign: float(text.replace("," if sign == "." else ".", "").replace(",", ".")) / scale
        for sign, pattern in _NOTATIONS.items()
        if pattern.fullmatch(text)
    }


def decimal_signs(cells: Iterable[str]) -> set[str]:
    """Find the decimal signs that the cells prove. A cell proves a sign by parsing with that sign alone."""
    return {sign for cell in cells if len(found := readings(cell)) == 1 for sign in found}
