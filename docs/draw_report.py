"""Draw the README's picture from a real upgrade of r-xla's pjrt package.

Run `python -m docs.draw_report` with clones of XLA, ZML's pjrt-artifacts and r-xla/pjrt.
"""

import os
import pty
import subprocess
import sys
import tempfile
from contextlib import suppress
from io import StringIO
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import DIMMED_MONOKAI
from rich.text import Text

from tests.report.r_xla import write_r_xla

TOP = Path(__file__).parents[1]
# Rich's own frame loads a font from the web.
FRAME = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>.{unique_id}-matrix {{ font: {char_height}px monospace; white-space: pre }}{styles}</style>
<defs>{lines}</defs>{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">{matrix}</g>
</svg>
"""


def on_a_terminal(arguments, folder, env):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "pjrt_vendor", *arguments]
    subprocess.run(command, cwd=folder, env=env, stdout=terminal, check=True)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    return shown.decode().replace("\r\n", "\n").rstrip()


def main(xla, zml, rxla):
    env = os.environ | {"COLUMNS": "80", "TERM": "xterm", "NO_COLOR": ""}
    env["PJRT_VENDOR_SOURCE_URL"] = str(Path(xla).resolve())
    env["PJRT_VENDOR_RELEASES_URL"] = str(Path(zml).resolve())
    with tempfile.TemporaryDirectory() as folder:
        write_r_xla(Path(folder), rxla)
        on_a_terminal(["upgrade", "--release", "v14.0.1"], folder, env)
        report = on_a_terminal(["upgrade", "--latest", "--dry-run"], folder, env)
    console = Console(record=True, width=80, file=StringIO(), force_terminal=True)
    console.print(Text.from_ansi(f"$ pjrt-vendor upgrade --latest --dry-run\n{report}"))
    console.save_svg(TOP / "docs/report.svg", title="", theme=DIMMED_MONOKAI, code_format=FRAME)


if __name__ == "__main__":
    main(*sys.argv[1:])
