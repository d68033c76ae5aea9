"""One thing a name: a search for a class finds one definition."""

import ast
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src/wirecheck"


def test_no_class_name_is_defined_twice():
    places = defaultdict(list)
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                places[node.name].append(f"{path.relative_to(SOURCE)}:{node.lineno}")
    assert "Run" in places
    assert {name: found for name, found in places.items() if len(found) > 1} == {}
