"""What keeps the code easy to enter, and its commands quick to start."""

import ast
import re
import sys
from collections import Counter

import pytest

from tests.project import ROOT

SOURCES = sorted((ROOT / "junction").rglob("*.py"))


def test_no_folder_is_crowded():
    files = Counter(path.parent for path in [*SOURCES, *(ROOT / "tests").rglob("*.py")])

    assert {folder: number for folder, number in files.items() if number > 15} == {}


@pytest.mark.parametrize(("kind", "most"), [(ast.IfExp, 9), (ast.NamedExpr, 2)])
def test_compressed_expressions_are_rare(kind, most):
    texts = [path.read_text(encoding="utf-8") for path in SOURCES]

    found = sum(isinstance(node, kind) for text in texts for node in ast.walk(ast.parse(text)))

    assert 1000 * found / sum(text.count("\n") for text in texts) < most


def test_each_file_that_the_architecture_page_names_exists():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")

    named = re.findall(r"`(\w+/[\w/]+\.(?:py|json))`", page)

    assert len(named) > 30
    assert [name for name in named if not (ROOT / name).exists() and not (ROOT / "junction" / name).exists()] == []


@pytest.mark.parametrize("command", ["validate", "tick"])
def test_a_quick_command_loads_no_server(project, command):
    project.write("junction.yaml", {"agents": [{"name": "a", "run": [sys.executable]}]})

    done = project.junction(command, env={"PYTHONPROFILEIMPORTTIME": "1"})

    loaded = set(re.findall(r"\| +(\w+)$", done.err, re.MULTILINE))
    assert done.code == 0 and "yaml" in loaded and loaded.isdisjoint({"mcp", "uvicorn"})
