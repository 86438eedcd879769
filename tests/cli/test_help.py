"""Help as a user reads it."""

import re

import pytest

from pjrt_vendor.cli.app import COMMANDS


@pytest.mark.parametrize("command", [*COMMANDS, "cache prune"])
def test_help_fits_80_columns_and_shows_no_python(workspace, command):
    text = workspace.run(*command.split(), "--help", env={"COLUMNS": "80"}).out
    assert text.startswith(f"Usage: pjrt-vendor {command}")
    assert max(map(len, text.splitlines())) <= 80
    assert re.findall(r"<\w+.*>|\{[A-Z]+\}|x[<>]=", text) == []
