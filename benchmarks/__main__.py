"""Measure pjrt-vendor beside its peers, and print Markdown tables."""

import argparse
import compileall
import os
import platform
import tempfile
from pathlib import Path

import pjrt_vendor
from benchmarks import cases, upstreams
from benchmarks.measure import compare
from tests.support import standin
from tests.support.repos import git

_PARTS = ("upgrade", "check", "adopt", "fetch")
_REAL = "the real XLA and ZML repositories"
_GENERATED = "a generated tree around real headers and protos (XLA_SRC or ZML_SRC is not set)"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="the folder of peru and dfetch")
    parser.add_argument("--only", choices=_PARTS, action="append", help="a part; may be repeated")
    parser.add_argument("--repeats", type=int, help="timed runs of each command")
    options = parser.parse_args()
    parts = options.only or _PARTS
    # pip has compiled the peers. It leaves that to Python for an editable install, which
    # PYTHONDONTWRITEBYTECODE can prevent.
    compileall.compile_dir(Path(pjrt_vendor.__file__).parent, quiet=1)
    with standin.running() as material, tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)

        def table(title, contenders, repeats, served=()):
            compare(title, contenders, options.repeats or repeats, scratch / "runs", served)

        print(
            f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
            f"Python {platform.python_version()}, {git(scratch, 'version').decode().strip()}."
        )
        if set(parts) != {"fetch"}:
            upstream = upstreams.choose(material, scratch)
            print(f"Upstream: {_REAL if upstream.is_real else _GENERATED}.")
            _vendoring(table, parts, upstream, options.peers.absolute(), scratch)
        if "fetch" in parts:
            _fetching(table, material, scratch)


def _vendoring(table, parts, upstream, peers, scratch):
    usual = cases.Vendoring(upstream, peers, scratch)
    tenfold = cases.Vendoring(upstream, peers, scratch, more=9 * len(usual.paths))
    if "upgrade" in parts:
        for work, repeats in ((usual, 5), (tenfold, 3)):
            table(f"Cold upgrade, {len(work.paths)} files", work.cold(), repeats)
    if "check" in parts:
        for work in (usual, tenfold):
            table(f"Nothing to do, {len(work.paths)} files", work.nothing_to_do(), 15)
    if "adopt" in parts and upstream.is_real:
        table("Adoption, searching XLA's history", usual.adoption(), 3)


def _fetching(table, material, scratch):
    for archive, repeats in ((material.archive, 5), (cases.large_archive(material), 3)):
        served = []
        with standin.serving(archive, served.append) as address:
            title = f"Plugin fetch, {archive.stat().st_size / 1e6:.0f} MB"
            table(title, cases.fetching(material, address, scratch), repeats, served)


if __name__ == "__main__":
    main()
