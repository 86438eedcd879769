"""Time commands in turns, and print the medians."""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pjrt_vendor.core.paths import write_tree

# A child starts with its parent's peak memory, so a small process has to be the parent.
_STOPWATCH = """
import os, sys, time
start = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""  # noqa: E501


@dataclass(frozen=True)
class Contender:
    name: str
    command: Sequence[object]
    #: What its folder holds at the start of each run.
    files: Mapping[str, bytes] = field(default_factory=dict)
    #: Whether the folder shows that the work was done.
    verify: Callable[[Path], bool] = lambda folder: True
    #: With a command here, the folder and the cache are set up by it once, and then kept.
    warm_up: Sequence[object] = ()


def run(command, folder, **env):
    """Seconds and peak memory, with a cache of the folder's own."""
    env = {
        **{name: value for name, value in os.environ.items() if "PJRT_VENDOR_" not in name},
        "PJRT_VENDOR_CACHE": str(folder / ".cache"),
        "PERU_CACHE_DIR": str(folder / ".cache"),
        # Keeps dfetch from looking for its own updates, and git from leaving this machine.
        "CI": "1",
        "GIT_ALLOW_PROTOCOL": "file",
        **env,
    }
    stopwatch = [sys.executable, "-I", "-S", "-c", _STOPWATCH, *map(str, command)]
    done = subprocess.run(stopwatch, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return tuple(map(float, done.stdout.split()))


def compare(title, contenders, repeats, scratch, served=()):
    """Print a table. The first contender is the baseline. `served` lists the downloads so far."""
    print(f"Measuring: {title}", file=sys.stderr, flush=True)
    folders = [scratch / str(number) for number in range(len(contenders))]
    pairs = list(zip(contenders, folders, strict=True))
    moved = [_first_run(*pair, served) for pair in pairs]
    rounds = [[_run_once(*pair) for pair in pairs] for _ in range(repeats)]
    shutil.rmtree(scratch)

    print(f"\n### {title}\n")
    print(f"| | Time (median of {repeats}) | Range | Ratio | Bytes moved | Peak memory |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    baseline = statistics.median(results[0][0] for results in rounds)
    for contender, size, results in zip(contenders, moved, zip(*rounds, strict=True), strict=True):
        times, memory = zip(*results, strict=True)
        time = statistics.median(times)
        print(
            f"| {contender.name} | {time:.3f} s | {min(times):.2f} to {max(times):.2f} s "
            f"| {time / baseline:.2f} | {size / 1e6:.2f} MB "
            f"| {statistics.median(memory) / 1e6:.0f} MB |",
            flush=True,
        )


def _first_run(contender, folder, served):
    """Bytes moved. Counting them costs time, so this run is not timed; it warms the disk cache."""
    if contender.warm_up:
        run(contender.warm_up, write_tree(folder, contender.files))
    packs, before = folder.with_suffix(".packs"), sum(served)
    _run_once(contender, folder, GIT_TRACE_PACKFILE=str(packs))
    return (packs.stat().st_size if packs.exists() else 0) + sum(served) - before


def _run_once(contender, folder, **env):
    result = run(
        contender.command, write_tree(folder, {} if contender.warm_up else contender.files), **env
    )
    if not contender.verify(folder):
        sys.exit(f"{contender.name} did not do the work")
    if not contender.warm_up:
        shutil.rmtree(folder)
    return result
