"""Lines that set a variable, in each shell's own quoting."""

import os
import re
import shlex
from pathlib import PurePath, PureWindowsPath

from pjrt_vendor.core.errors import UsageError, did_you_mean

_DIALECTS = dict.fromkeys(("sh", "bash", "zsh", "dash", "ksh"), "sh")
_DIALECTS |= {"fish": "fish", "powershell": "powershell", "pwsh": "powershell", "cmd": "cmd"}


def choose_dialect(shell: str | None) -> str:
    """The syntax to print for `shell`, or by default for the shell that runs this command."""
    if shell is None:
        return _DIALECTS.get(_running_shell(), "sh")
    if dialect := _DIALECTS.get(shell.strip().lower()):
        return dialect
    raise UsageError(f"{shell!r} is not a known shell", hint=did_you_mean(shell, _DIALECTS))


def _running_shell() -> str:
    import shellingham

    try:
        return str(shellingham.detect_shell()[0])
    except (OSError, RuntimeError):
        return PurePath(os.environ.get("SHELL") or os.environ.get("COMSPEC", "")).stem.lower()


def _msys_path(folder: str) -> str:
    """A Windows folder as Git Bash and MSYS2 want it on their PATH: `C:\\x` is `/c/x`."""
    path = PureWindowsPath(folder.strip('"')).as_posix()
    return re.sub("^([A-Za-z]):", lambda drive: f"/{drive[1].lower()}", path)


def assignment(dialect: str, name: str, value: str, *, windows: bool = os.name == "nt") -> str:
    if windows and name == "PATH" and dialect in ("sh", "fish"):
        value = ":".join(map(_msys_path, value.split(";")))
    if dialect == "fish":
        return "set -gx {} '{}';".format(name, re.sub(r"[\\']", r"\\\g<0>", value))
    if dialect == "powershell":
        # It ends a string at a typographic quote too.
        return "$env:{} = '{}'".format(name, re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", value))
    if dialect == "cmd":
        if re.search('["%\r\n]', value):
            raise UsageError(
                f"cmd has no safe way to quote the value of {name}: {value}",
                hint='Use PowerShell, or folders without " and % in their names.',
            )
        return f'set "{name}={value}"'
    return f"export {name}={shlex.quote(value)}"
