"""Measure pjrt-vendor beside its peers, and print Markdown tables."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from benchmarks.measure import compare
from benchmarks.tables import TABLES, Bench
from tests.support import standin
from tests.support.repos import git


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="the folder of peru and dfetch")
    parser.add_argument("--only", choices=TABLES, action="append", help="a table; may be repeated")
    parser.add_argument("--row", default="", help="only baselines, and rows with this in the name")
    parser.add_argument("--repeats", type=int, help="timed runs of each row, however slow it is")
    parser.add_argument("--program", type=Path, required=True, help="the pjrt-vendor to measure")
    options = parser.parse_args()
    with standin.running() as material, tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        print(
            f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
            f"Python {platform.python_version()}, {git(scratch, 'version').decode().strip()}."
        )
        bench = Bench(options.program.absolute(), options.peers.absolute(), material, scratch)
        for name in options.only or TABLES:
            for table in TABLES[name](bench):
                compare(table, scratch / "runs", options.row, options.repeats)


if __name__ == "__main__":
    main()
