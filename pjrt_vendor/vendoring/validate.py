"""Run the `[[validate]]` commands on the new files, before any is written."""

import os
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pjrt_vendor.core.errors import FindingError
from pjrt_vendor.core.paths import write_tree
from pjrt_vendor.core.placeholders import fill
from pjrt_vendor.core.process import run_command
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.config.commands import Validate
from pjrt_vendor.vendoring.vendor import Vendored


class ValidationError(FindingError):
    """The new files were rejected. `files` are those that the output names, by upstream's path."""

    def __init__(self, message: str, files: Sequence[str]) -> None:
        hint = "Nothing was written. Fix the patches, the rules or the command."
        super().__init__(message, hint=hint, code="validation")
        self.files = files


def validate(
    rules: Sequence[Validate], root: Path, vendored: Vendored, session: Session, shown_in: str
) -> None:
    """Raise the first failure. Its output names the files as if they were in `shown_in`."""
    if not rules:
        return
    with tempfile.TemporaryDirectory(prefix="pjrt-vendor-") as scratch:
        folders = {
            group: str(write_tree(Path(scratch, group), vendored.group(group)))
            for group in ("headers", "protos")
        }
        for rule in rules:
            title = f"[[validate]] {shlex.join(rule.command)}"
            session.detail(f"running {title}")
            command = [fill(argument, folders) for argument in rule.command]
            status, output = run_command(command, root, title=title)
            if status:
                for folder in folders.values():
                    for separator in {"/", os.sep}:
                        output = output.replace(folder + separator, shown_in and f"{shown_in}/")
                raise ValidationError(
                    f"{title} failed with status {status}:\n{output}".strip(),
                    [path for path in vendored.patched.files if path in output],
                )
