"""Run the `[[validate]]` commands on the new files, before any is written."""

import os
import shlex
import tempfile
from pathlib import Path

from pjrt_vendor.core.errors import FindingError
from pjrt_vendor.core.paths import write_tree
from pjrt_vendor.core.placeholders import fill
from pjrt_vendor.core.process import run_command
from pjrt_vendor.vendoring.context import Context
from pjrt_vendor.vendoring.vendor import Vendored


def validate(context: Context, vendored: Vendored, shown_in: str = "") -> FindingError | None:
    """The first failure. Its output names the files as if they were in the folder `shown_in`."""
    project = context.project
    if not project.config.validations:
        return None
    with tempfile.TemporaryDirectory(prefix="pjrt-vendor-") as scratch:
        folders = {
            group: str(write_tree(Path(scratch, group), vendored.group(group)))
            for group in ("headers", "protos")
        }
        for rule in project.config.validations:
            title = f"[[validate]] {shlex.join(rule.command)}"
            context.session.detail(f"running {title}")
            command = [fill(argument, folders) for argument in rule.command]
            status, output = run_command(command, project.root, title=title)
            if status:
                for folder in folders.values():
                    for separator in {"/", os.sep}:
                        output = output.replace(folder + separator, shown_in and f"{shown_in}/")
                return FindingError(
                    f"{title} failed with status {status}:\n{output}".strip(),
                    hint="Nothing was written. Mend the patches, the rules or the command.",
                    code="validation",
                )
    return None
