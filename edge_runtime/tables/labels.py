"""Reads the class names that come with a trained network, in the forms that training tools write."""

import csv
import json
import re
from collections import Counter
from pathlib import Path

from edge_runtime.errors import BadInput

_MAX_BYTES = 10_000_000
_NUMBERED = re.compile(r"(\d+)\s*[:,;\t ]\s*(.+)")
_HEADING = re.compile(
    r"\W*((id|index|idx|no)\W+)?(labels?|class(es)?|names?|(class|label|display)[_ ]name)\W*", re.IGNORECASE
)


def read_labels(path: Path, count: int) -> list[str]:
    """Read `count` class names, in the order of the network's outputs. A repeated name gets a number."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise BadInput(f"{path} is too large to be a list of classes.")
        text = path.read_text("utf-8-sig").strip("\x1a \t\r\n")
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    names = _from_json(text, path) if text.startswith(("[", "{")) else _from_lines(text, count)
    if len(names) != count:
        raise BadInput(
            f"{path} names {len(names)} classes, and the network has {count}. Give one a line, in its order."
        )
    seen: Counter[str] = Counter()
    for index, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            names[index] = f"{name} ({seen[name]})"
    return names


def _from_lines(text: str, count: int) -> list[str]:
    lines = [line for each in text.splitlines() if (line := each.strip().rstrip(",;").strip())]
    if len(lines) > count:
        lines = [line for line in lines if not line.startswith("#")]
    if len(lines) == count + 1 and _HEADING.fullmatch(lines[0]):
        del lines[0]
    if len(lines) == 1:
        lines = [cell.strip() for cell in next(csv.reader([re.sub("[;\t]", ",", lines[0])], skipinitialspace=True))]
    numbered = {int(match[1]): match[2] for line in lines if (match := _NUMBERED.fullmatch(line))}
    if sorted(numbered) in (list(range(len(lines))), list(range(1, len(lines) + 1))):
        lines = [numbered[number] for number in sorted(numbered)]
    return [re.sub(r'^"(.*)"$', r"\1", line) for line in lines]


def _from_json(text: str, path: Path) -> list[str]:
    try:
        tree = json.loads(text)
        if isinstance(tree, dict):
            tree = tree.get("id2label") or tree.get("labels") or tree.get("names") or tree
        if isinstance(tree, dict):
            by_number = {n: name for name, n in tree.items()} if all(type(n) is int for n in tree.values()) else tree
            tree = [by_number[key] for key in sorted(by_number, key=int)]
        if not isinstance(tree, list) or not all(isinstance(name, str) for name in tree):
            raise ValueError("it holds something other than names")
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} must be a JSON list of names, or map numbers to names: {error}.") from None
    return tree
