"""Reads the class names that come with a trained network, in the forms that training tools write."""

import ast
import csv
import json
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from edge_runtime.errors import BadInput

_MAX_BYTES = 10_000_000

_NUMBER = r'"?(?P<number>[0-9]{1,9})(?:\.0)?"?'
_NUMBER_FIRST = re.compile(rf"{_NUMBER}(?: *(?P<separator>[:,;\t=|]|[.)](?= ))| ) *(?P<name>.+)")
_NUMBER_LAST = re.compile(rf"(?P<name>.+?) *(?P<separator>[:,;\t=|]) *{_NUMBER}")

# The headings of a column of names, the surest first.
_NAME_HEADINGS = r"(class|label|display|category)[_ ]?names?", "names?", "labels?|class(es)?|categor(y|ies)"
_NUMBER_HEADING = r"((class|label)[_ ]?)?(id|index|idx|no|number)"
_HEADING = re.compile(
    rf"\W*({_NUMBER_HEADING}\W+)?({'|'.join(_NAME_HEADINGS)})(\W+{_NUMBER_HEADING})?\W*", re.IGNORECASE
)

_WAY_OUT = 'Write the names as a JSON list in the order of the outputs, such as ["first", "second"].'


def read_labels(path: Path, count: int) -> list[str]:
    """Read `count` class names, in the order of the network's outputs. A repeated name gets a number."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise BadInput(f"{path} is too large to be a list of classes.")
        text = path.read_text("utf-8-sig").strip("\x1a \r\n")
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    if "\0" in text:
        raise BadInput(f"{path} is not UTF-8 text. Save it again as UTF-8.")
    # Text that was copied from a web page brings no-break spaces, and perhaps the fence of a code block.
    text = re.sub(r"(?m)^(```|//).*", "", text.replace("\xa0", " ")).strip(" \n")
    try:
        names = _from_literal(text, str(path)) if text.startswith(("[", "{")) else _from_lines(text, count, path)
    except csv.Error as error:
        raise BadInput(f"{path} is not a list of classes: {error}.") from None
    return _counted(names, count, str(path))


def embedded_labels(metadata: Mapping[str, str], count: int, network: str) -> list[str]:
    """The class names in a network's metadata, where Ultralytics and `export` put them."""
    if not (text := metadata.get("names") or metadata.get("labels")):
        raise BadInput(f"{network} does not hold the names of its {count} classes. Give them with --labels FILE.")
    source = f"The metadata of {network}"
    try:
        return _counted(_from_literal(text, source), count, source)
    except BadInput as error:
        raise BadInput(f"{error} Give the names with --labels FILE.") from None


def _counted(names: list[str], count: int, source: str) -> list[str]:
    if len(names) != count:
        raise BadInput(
            f"{source} names {len(names)} classes, and the network has {count}. Give one a line, in its order."
        )
    seen: Counter[str] = Counter()
    for index, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            names[index] = f"{name} ({seen[name]})"
    return names


def _from_lines(text: str, count: int, path: Path) -> list[str]:
    lines = [line for each in text.splitlines() if (line := each.rstrip(",; \t").strip(" "))]
    if len(lines) > count:
        lines = [line for line in lines if not line.startswith(("#", "sep="))]
    if len(lines) == 1:
        lines = _cells(re.sub("[;\t]", ",", lines[0]), ",")
    elif len(lines) > count:
        lines = _below_heading(lines, count)
    if len(lines) != count:
        return lines
    if all(line.startswith("- ") for line in lines):
        lines = [line[2:] for line in lines]
    return [_unquoted(name) for name in _without_numbers([line.strip() for line in lines], path)]


def _below_heading(lines: list[str], count: int) -> list[str]:
    """The last `count` lines if a heading stands above them, with only the columns of numbers and of names."""
    heading, rows = lines[-count - 1], lines[-count:]
    delimiter = max(",;\t", key=heading.count)
    titles = _cells(heading, delimiter)
    matches = (i for each in _NAME_HEADINGS for i, title in enumerate(titles) if re.fullmatch(each, title, re.I))
    if len(titles) < 2 or (column := next(matches, None)) is None:
        return rows if _HEADING.fullmatch(heading) else lines
    table = [_cells(row, delimiter) for row in rows]
    if any(not column < len(cells) <= len(titles) for cells in table):  # A name with a separator and no quotes.
        return rows
    # A column with no title is the row numbers that a data frame wrote.
    others = [i for i in range(min(map(len, table))) if i != column]
    titled = [i for i in others if re.fullmatch(_NUMBER_HEADING, titles[i], re.I)]
    counting = [i for i in titled or others if all(re.fullmatch(_NUMBER, cells[i]) for cells in table)]
    numbers = next((i for i in counting if titled or _counts_outputs([_number(cells[i]) for cells in table])), None)
    return [("" if numbers is None else f"{cells[numbers]}: ") + _quoted(cells[column]) for cells in table]


def _without_numbers(lines: list[str], path: Path) -> list[str]:
    """The names in the order of their numbers, if each line has one. Numbers that are part of the names stay."""
    problem = None
    for pattern in (_NUMBER_FIRST, _NUMBER_LAST):
        matches = [match for line in lines if (match := pattern.fullmatch(line))]
        if len(matches) < len(lines):
            continue
        numbers, names = [int(each["number"]) for each in matches], [each["name"] for each in matches]
        is_separated = all(each["separator"] for each in matches)
        # "1 hole" and "2 holes", or "1,5 mm" and "2,5 mm", could not be told apart without their numbers.
        if 2 * len({name.casefold().removesuffix("s") for name in names}) <= len(names) and '"' not in lines[0]:
            continue
        if _counts_outputs(numbers) and (is_separated or numbers == sorted(numbers)):
            return [name for _, name in sorted(zip(numbers, names, strict=True))]
        if _counts_outputs(numbers):
            problem = "may be a class's whole name, or its number and its name"
        elif is_separated and not any(name[0].isdigit() for name in names):
            problem = (
                f"has a number beside its name, but the numbers do not count from 0 or 1 through {len(lines)} classes"
            )
    if problem:
        raise BadInput(f"{path}: a line such as {lines[0][:40]!r} {problem}. {_WAY_OUT}")
    return lines


def _counts_outputs(numbers: list[int]) -> bool:
    return sorted(numbers) in (list(range(len(numbers))), list(range(1, len(numbers) + 1)))


def _number(cell: str) -> int:
    return int(float(cell.strip('"')))


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _unquoted(name: str) -> str:
    if found := re.fullmatch(r'"((?:[^"]|"")*)"(?:[,;\t] *"")*', name.strip()):
        return found[1].replace('""', '"').strip()
    return re.sub(r"^'([^']*)'$", r"\1", name.strip())


def _from_literal(text: str, source: str) -> list[str]:
    """A list or a map, in JSON or as Python prints it."""
    try:
        try:
            tree = json.loads(text)
        except json.JSONDecodeError as error:
            try:
                tree = ast.literal_eval(text)
            except (ValueError, SyntaxError, TypeError, MemoryError):
                raise error from None
        if isinstance(tree, dict):
            inner = (tree.get(key) for key in ("id2label", "labels", "names", "classes", "label_names"))
            tree = next((each for each in inner if each and isinstance(each, dict | list)), tree)
        if isinstance(tree, dict):
            pairs = [(n, name) if type(n) is int else (name, n) for name, n in tree.items()]
            if stray := next((number for number, _ in pairs if not str(number).strip().isdecimal()), None):
                raise ValueError(f"the key {stray!r} is no number")
            if not _counts_outputs([int(number) for number, _ in pairs]):
                raise ValueError("its numbers do not count from 0 or 1 without a gap")
            tree = [name for _, name in sorted(pairs, key=lambda pair: int(pair[0]))]
            # Keras pairs each of ImageNet's names with its synset.
            tree = [name[1] if isinstance(name, list) and len(name) == 2 else name for name in tree]
        if not isinstance(tree, list) or not all(isinstance(name, str) for name in tree):
            raise ValueError("it holds something other than names")
    except (ValueError, TypeError, RecursionError) as error:
        raise BadInput(f"{source} must be a JSON list of names, or map numbers to names: {error}.") from None
    return tree
