"""The rules of the repository's layout, checked on the source without importing it."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# It runs against old releases, and imports what they had.
EXEMPT = ROOT / "tests" / "store" / "released.py"


def nodes_in(package):
    """Every syntax node of the package, with the path of its file."""
    paths = sorted((ROOT / package).rglob("*.py"))
    assert paths, f"{package} has no modules"
    for path in paths:
        for node in ast.walk(ast.parse(path.read_bytes())):
            yield path, node


def packages_imported_by(node):
    if isinstance(node, ast.Import):
        return {alias.name.partition(".")[0] for alias in node.names}
    if isinstance(node, ast.ImportFrom) and node.level == 0:
        return {node.module.partition(".")[0]}
    return set()


def place(path, node):
    return f"{path.relative_to(ROOT)}:{node.lineno}"


@pytest.mark.parametrize(
    ("package", "forbidden"), [("tests", "tools"), ("tools", "tests"), ("testbed", "tests"), ("testbed", "tools")]
)
def test_tests_and_tools_share_code_only_through_the_testbed(package, forbidden):
    imports = [
        place(path, node)
        for path, node in nodes_in(package)
        if path != EXEMPT and forbidden in packages_imported_by(node)
    ]
    assert imports == []


def test_no_class_name_is_defined_twice():
    places = defaultdict(list)
    for package in ("edge_runtime", "firmware_bridge"):
        for path, node in nodes_in(package):
            if isinstance(node, ast.ClassDef):
                places[node.name].append(place(path, node))
    assert {name: found for name, found in places.items() if len(found) > 1} == {}


def test_the_top_of_the_package_has_at_most_six_modules():
    modules = {path.stem for path in (ROOT / "edge_runtime").glob("*.py")} - {"__init__", "__main__"}
    assert len(modules) <= 6, sorted(modules)
