from typing import Annotated

import typer

from pjrt_vendor.ci import scaffold
from pjrt_vendor.cli.command import command
from pjrt_vendor.cli.report import outcome_data
from pjrt_vendor.cli.terminal import Terminal
from pjrt_vendor.core.errors import UsageError
from pjrt_vendor.core.wording import plural
from pjrt_vendor.report.summary import pin_name
from pjrt_vendor.vendoring.init import config_to_start, start_project


@command
def main(
    terminal: Terminal,
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Take over files that were vendored by hand.")
    ] = False,
    commit: Annotated[
        str | None, typer.Option(metavar="REV", help="With --adopt: their commit, if you know it.")
    ] = None,
    release: Annotated[
        str | None, typer.Option(metavar="TAG", help="With --adopt: the ZML release in use.")
    ] = None,
    ci: Annotated[bool, typer.Option("--ci", help="Also write three GitHub workflows.")] = False,
    skill: Annotated[
        bool, typer.Option("--skill", help="Also write a runbook for coding agents.")
    ] = False,
) -> None:
    """Start a project in this folder.

    Writes a short, commented config. --adopt instead finds the commit that your files came from,
    and writes the config, the lock and a patch for each edited file. No existing file is replaced.
    """
    if (commit or release) and not adopt:
        raise UsageError(
            "--commit and --release go with --adopt",
            hint="For a new project, run `pjrt-vendor init`, and give them to `upgrade`.",
        )
    config = config_to_start(terminal.folder, extend=adopt or ci or skill)
    root = config.parent
    extras = (scaffold.ci_files(root) if ci else {}) | (scaffold.skill_files(root) if skill else {})
    if ci:
        scaffold.warn_of_unknown_requirement(root, terminal)
    if adopt:
        from pjrt_vendor.vendoring.adopt import adopt_project

        written, adopted = adopt_project(config, terminal, commit, release)
    else:
        written, adopted = start_project(config, terminal, may_exist=bool(extras)), None
    written += scaffold.add_to_repository(root, terminal, extras)
    terminal.data({"written": written, **(outcome_data(adopted) if adopted else {})})
    if adopted:
        count = sum(file.kind in ("headers", "protos") for file in adopted.files)
        terminal.line((f"Adopted {plural(count, 'file')} at {pin_name(adopted.new)}", "bold"))
    terminal.rows(((("wrote", "green"), path) for path in written), indent=2 if adopted else 0)
    if adopted:
        terminal.line("Commit these. `pjrt-vendor upgrade --latest --dry-run` shows what is ahead.")
    elif any(path.endswith(".toml") for path in written):
        terminal.line("Edit the config, then run `pjrt-vendor upgrade --latest`.")
