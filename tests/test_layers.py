"""The shape of the code, as docs/architecture.md describes it."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

TOP = Path(__file__).parents[1]
LAYERS = re.findall(r"(?m)^\| `(\w+)` \|", (TOP / "docs/architecture.md").read_text("utf-8"))
#: The probe's child is a program of its own.
PRINTS_ANYWAY = {"plugins/probe/child.py"}


def modules(layer):
    for path in sorted((TOP / "pjrt_vendor" / layer).rglob("*.py")):
        yield path.relative_to(TOP / "pjrt_vendor").as_posix(), ast.parse(path.read_bytes())


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "write imports in full"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_package_is_a_layer():
    packages = {path.parent.name for path in (TOP / "pjrt_vendor").glob("*/__init__.py")}
    assert packages == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_imports_point_down_and_only_the_cli_prints(layer):
    above = [f"pjrt_vendor.{name}" for name in LAYERS[: LAYERS.index(layer)]]
    forbidden = tuple(f"{name}." for name in (*above, "typer", "rich"))
    for path, tree in modules(layer):
        assert [name for name in imports(tree) if f"{name}.".startswith(forbidden)] == [], path
        calls = {ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
        assert path in PRINTS_ANYWAY or not calls & {"print", "sys.exit", "sys.stdout.write"}, path


def test_check_imports_nothing_heavy(workspace):
    workspace.configure("[plugins.mine]\npath = 'plugin.so'")
    command = [sys.executable, "-X", "importtime", "-m", "pjrt_vendor", "check"]
    log = subprocess.run(command, cwd=workspace.root, capture_output=True, text=True).stderr
    loaded = set(re.findall(r"(?m)\| +(\w+)[\w.]*$", log))
    assert "tomllib" in loaded
    assert not loaded & {"git", "httpx", "rich", "typer", "google", "yaml", "filelock", "tomlkit"}
