"""Measure pjrt-vendor beside its peers, and print Markdown tables."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from benchmarks import cases, upstreams
from benchmarks.measure import compare
from tests.support import standin
from tests.support.repos import git

PARTS = ("upgrade", "check", "adopt", "fetch")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="the folder of peru and dfetch")
    parser.add_argument("--only", choices=PARTS, action="append", help="one part; may be repeated")
    options = parser.parse_args()
    parts = options.only or PARTS
    with standin.running() as material, tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        upstream = upstreams.choose(material, scratch)
        print(
            f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
            f"Python {platform.python_version()}, {git(scratch, 'version').decode().strip()}.\n"
            f"Upstream: {upstream.description}."
        )
        _vendoring(parts, upstream, options.peers.absolute(), scratch)
        if "fetch" in parts:
            _fetching(material, scratch)


def _vendoring(parts, upstream, peers, scratch):
    usual = cases.Vendoring(upstream, peers, scratch)
    sizes = (usual, cases.Vendoring(upstream, peers, scratch, more=9 * len(usual.paths)))
    for work in sizes if "upgrade" in parts else ():
        compare(f"Cold upgrade, {len(work.paths)} files", work.cold(), 5, scratch / "runs")
    for work in sizes if "check" in parts else ():
        compare(
            f"Nothing to do, {len(work.paths)} files", work.nothing_to_do(), 15, scratch / "runs"
        )
    if "adopt" in parts and upstream.history:
        compare("Adoption, searching XLA's history", usual.adoption(), 3, scratch / "runs")


def _fetching(material, scratch):
    for archive, repeats in ((material.archive, 5), (cases.large_archive(material), 3)):
        served = []
        with standin.serving(archive, served.append) as address:
            title = f"Plugin fetch, {archive.stat().st_size / 1e6:.0f} MB"
            contenders = cases.fetching(material, address, scratch)
            compare(title, contenders, repeats, scratch / "runs", served)


if __name__ == "__main__":
    main()
