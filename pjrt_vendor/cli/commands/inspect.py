from pathlib import Path
from typing import Annotated

import typer

from pjrt_vendor.cli.command import command
from pjrt_vendor.cli.terminal import Terminal
from pjrt_vendor.diagnose.binary import read_binary


@command
def main(
    terminal: Terminal,
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="A .so, .dylib or .dll, for any platform.")
    ],
) -> None:
    """Show what a plugin file needs and supports, without running it."""

    binary = read_binary(path)
    terminal.data(
        {
            "platform": binary.platforms[0],
            "platforms": binary.platforms,
            "is_plugin": binary.is_plugin,
            "needed": binary.needed,
            "glibc": binary.glibc,
            "glibcxx": binary.glibcxx,
            "macos": binary.macos,
            "cuda": binary.cuda,
            "cubins": binary.gpu.cubins,
            "ptx": binary.gpu.ptx,
        }
    )
    facts = {
        "platform": f"{', '.join(binary.platforms)} ({binary.format})",
        "plugin": "yes, exports GetPjrtApi" if binary.is_plugin else "no, lacks GetPjrtApi",
        "needs": ", ".join(binary.needed),
        "glibc": binary.glibc and f"{binary.glibc} or newer",
        "libstdc++": binary.glibcxx and f"GLIBCXX_{binary.glibcxx} or newer",
        "macOS": binary.macos and f"{binary.macos} or newer",
        "CUDA": binary.cuda,
        "cubins": ", ".join(binary.gpu.cubins),
        "PTX": ", ".join(binary.gpu.ptx),
    }
    terminal.rows([(name, "bold"), text] for name, text in facts.items() if text)
