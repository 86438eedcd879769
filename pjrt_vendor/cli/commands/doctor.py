import re
from pathlib import Path
from typing import Annotated

import typer

from pjrt_vendor.cli.command import command
from pjrt_vendor.cli.terminal import Span, Terminal
from pjrt_vendor.core.errors import FindingError, UsageError, VendorError
from pjrt_vendor.cuda.gpu import parse_capability
from pjrt_vendor.diagnose.doctor import Question, doctor
from pjrt_vendor.diagnose.doctor.check import Check
from pjrt_vendor.diagnose.doctor.running import BUILT_IN, read_program
from pjrt_vendor.diagnose.host.nvidia import Gpus
from pjrt_vendor.project.project import find_project

_STYLES = {"ok": "green", "warn": "yellow", "fail": "red", "skip": "dim"}


@command
def main(
    terminal: Terminal,
    plugin: Annotated[
        str | None,
        typer.Argument(metavar="PLUGIN", help="A plugin's name or path. By default, all."),
    ] = None,
    program: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, metavar="FILE", help="Run this StableHLO program."
        ),
    ] = None,
    arg: Annotated[
        list[Path] | None,
        typer.Option(
            exists=True, dir_okay=False, metavar="FILE", help="A .npy argument of it. Repeatable."
        ),
    ] = None,
    compute_capability: Annotated[
        str | None, typer.Option(metavar="X.Y", help="Ask about another machine's GPU.")
    ] = None,
    driver: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Ask about another machine's driver.")
    ] = None,
    timeout: Annotated[
        int, typer.Option(min=1, max=86400, metavar="SECONDS", help="Time limit for each plugin.")
    ] = 60,
) -> None:
    """Say whether a plugin will run here; if not, why, and what to do."""

    elsewhere = None
    if compute_capability is not None or driver is not None:
        capabilities = () if compute_capability is None else (parse_capability(compute_capability),)
        elsewhere = Gpus(capabilities, None if driver is None else _parse_driver(driver))
    if program and elsewhere:
        raise UsageError("--program cannot run on another machine", hint="Ask in two commands.")
    if arg and not program:
        raise UsageError("--arg needs a program", hint="Add --program FILE.")
    to_run = read_program(terminal.folder, program, arg or []) if program else BUILT_IN
    project = find_project(terminal.folder, terminal)
    checks = []
    try:
        for name, found in doctor(project, plugin, Question(to_run, timeout, elsewhere), terminal):
            _show(terminal, name, found)
            checks += [{"plugin": name, **check._asdict()} for check in found]
    except VendorError as error:
        # One plugin that cannot be fetched takes nothing from the checks of the others.
        error.details = {"ok": False, "checks": checks}
        raise
    _conclude(terminal, checks, "on that machine" if elsewhere else "here")


def _parse_driver(text: str) -> str:
    if not (match := re.fullmatch(r"r?([0-9]{3,4}(\.[0-9]{1,4})*)", text.strip().lower())):
        raise UsageError(
            f"{text!r} is not a driver version",
            hint="Write it like 580.65.06; `nvidia-smi` prints it, beside a CUDA version.",
        )
    return match[1]


def _show(terminal: Terminal, name: str, checks: list[Check]) -> None:
    rows: list[list[Span]] = []
    for check in checks:
        rows.append([(check.status, _STYLES[check.status]), check.name, check.detail])
        if check.hint:
            rows.append(["", "", (check.hint, "cyan")])
    terminal.line((name, "bold"))
    terminal.rows(rows, indent=2)


def _conclude(terminal: Terminal, checks: list[dict[str, str]], where: str) -> None:
    failed = [check for check in checks if check["status"] == "fail"]
    if not failed:
        ran = [c["plugin"] for c in checks if (c["name"], c["status"]) == ("program", "ok")]
        terminal.line(f"{', '.join(ran)} ran here" if ran else "no check failed")
        terminal.data({"ok": True, "checks": checks})
        return
    names = ", ".join(dict.fromkeys(check["plugin"] for check in failed))
    verdict = f"{names} will not run {where}"
    # The table has the cause and the next step, unless it is hidden.
    hidden = terminal.as_json or terminal.quiet
    raise FindingError(
        f"{verdict}: {failed[0]['detail']}" if hidden else verdict,
        hint=failed[0]["hint"] if hidden else "",
        code="will-not-run",
        details={"ok": False, "checks": checks},
    )
