"""The entry point."""

import gc
import io
import sys

from pjrt_vendor.cli.terminal import SHARED_OPTIONS, Terminal


def main() -> None:
    # Start-up allocates much and frees little, so collecting during it is wasted.
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _run(sys.argv[1:] or ["--help"])
    except KeyboardInterrupt:
        status = 130
    gc.freeze()
    sys.exit(status)


def _run(arguments: list[str]) -> int:
    name, *flags = arguments
    shared = {flag: key for key, (spellings, _) in SHARED_OPTIONS.items() for flag in spellings}
    if name == "check" and shared.keys() >= set(flags):
        # It runs in every commit hook, and starting typer would take longer than all its work.
        from pjrt_vendor.cli.drift import show_drift

        return Terminal(**{shared[flag]: True for flag in flags}).attempt(show_drift)
    from pjrt_vendor.cli.app import run_app

    return run_app(arguments)
