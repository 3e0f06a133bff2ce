"""Numbers and names as people read them in a sentence."""

import difflib
from collections.abc import Collection


def count(number: int, thing: str) -> str:
    """A number with its noun, such as "1 example" or "1,200 examples"."""
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def megabytes(size: int) -> str:
    """A number of bytes as text, such as "1.5 MB"."""
    return f"{size / 1e6:,.1f} MB"


def nearest(word: str, choices: Collection[str]) -> str:
    """A sentence that suggests the closest choice, after a space, or nothing if there are no choices."""
    spellings = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), spellings, n=1, cutoff=0)
    return f" Did you mean '{spellings[close[0]]}'?" if close else ""
