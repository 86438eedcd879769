"""The work, and how each contender does it."""

import difflib
import json
import shutil
import sys
import tarfile
import tomllib
from pathlib import Path

from benchmarks.measure import Contender, run
from pjrt_vendor.core.paths import write_tree
from tests.support import material
from tests.support.repos import git
from tests.support.standin import ASSET, HEADER_ROOTS, PROTO_ROOTS

TOOL = Path(sys.executable).with_name("pjrt-vendor")

_PATCHED = "xla/ffi/api/ffi.h"
_PATCH = "patches/xla-ffi-api-ffi.h.patch"
_EMPTY_COMMAND = "import typer\ntyper.run(lambda: None)\n"
_BY_HAND = """
set -e
git clone --quiet --depth 1 "$0" clone
for file; do mkdir -p "vendor/${file%/*}"; cp "clone/$file" "vendor/$file"; done
git apply --directory=vendor patches/*.patch
"""


class Vendoring:
    """The usual roots, `more` headers, and one patch, at the new release."""

    def __init__(self, upstream, peers, scratch, more=0):
        self.upstream, self.peers, self.scratch = upstream, peers, scratch
        self.snapshot = upstream.snapshot.as_uri()
        (self.old_tag, _), (self.tag, self.commit) = upstream.commits.items()
        self.headers = [*HEADER_ROOTS, *self._standalone_headers()[:more]]
        self.patch = {_PATCH: self._patch()}
        self.first = [TOOL, "upgrade", "--commit", self.commit]
        self.project = _after(self.first, self._config() | self.patch, scratch)
        self.paths = sorted(
            file["upstream"]
            for file in tomllib.loads(self.project["pjrt-vendor.lock"].decode())["files"].values()
        )

    def cold(self):
        releases = f'[releases]\nurl = "{self.upstream.releases.as_uri()}"\n'
        config = self._config(releases) | self.patch
        return [
            self._by_hand(),
            Contender(
                "pjrt-vendor, first vendoring",
                self.first,
                self._config() | self.patch,
                self._has(self.paths),
            ),
            Contender(
                f"pjrt-vendor, {self.old_tag} to {self.tag} with its report",
                [TOOL, "upgrade", "--release", self.tag, "--report", "report.md"],
                _after([TOOL, "upgrade", "--release", self.old_tag], config, self.scratch),
                self._has(self.paths),
            ),
            *self._peers(warm=False),
        ]

    def nothing_to_do(self):
        empty = [sys.executable, "empty.py"]
        return [
            Contender(
                "an empty typer command",
                empty,
                {"empty.py": _EMPTY_COMMAND.encode()},
                warm_up=empty,
            ),
            Contender("pjrt-vendor check", [TOOL, "check"], self.project, warm_up=[TOOL, "check"]),
            *self._peers(warm=True),
        ]

    def adoption(self):
        """The old release's files, one of them edited, with nothing to say where they are from."""
        url = self.upstream.xla.as_uri()
        first = [TOOL, "upgrade", "--commit", self.upstream.commits[self.old_tag]]
        project = _after(first, self._config() | self.patch, self.scratch)
        tree = {path: data for path, data in project.items() if path.startswith("vendor/")}
        return [
            self._by_hand(),
            Contender(
                "pjrt-vendor init --adopt",
                ["env", f"PJRT_VENDOR_SOURCE_URL={url}", TOOL, "init", "--adopt"],
                tree,
                lambda folder: [*folder.glob("patches/*")] == [folder / _PATCH],
            ),
        ]

    def _by_hand(self):
        command = ["sh", "-c", _BY_HAND, self.snapshot, *self.paths]
        name = "`git clone --depth 1`, `cp`, `git apply`"
        return Contender(name, command, self.patch, self._has(self.paths))

    def _peers(self, warm):
        """peru cannot patch and dfetch takes one folder, so both do less than the others."""
        commit = git(self.upstream.snapshot, "rev-parse", "main").decode().strip()
        module = {"url": self.snapshot, "rev": commit, "submodules": "false", "pick": self.paths}
        peru = json.dumps({"imports": {"xla": "vendor"}, "git module xla": module})
        dfetch = (
            f"manifest:\n  version: 0.0\n  projects:\n    - name: xla\n      vcs: git\n"
            f"      url: {self.snapshot}\n      revision: {commit}\n"
            f"      src: xla/ffi/api\n      dst: vendor/xla/ffi/api\n"
        )
        unpatched = [path for path in self.paths if path != _PATCHED]
        for name, step, manifest, paths in (
            ("peru", "sync", peru, unpatched),
            ("dfetch", "update", dfetch, ["xla/ffi/api/api.h"]),
        ):
            command, files = [self.peers / name, step], {f"{name}.yaml": manifest.encode()}
            yield Contender(f"{name} {step}", command, files, self._has(paths), command * warm)

    def _has(self, paths):
        expected = {f"vendor/{path}": self.project[f"vendor/{path}"] for path in paths}
        return lambda folder: all((folder / p).read_bytes() == expected[p] for p in expected)

    def _config(self, more=""):
        text = (
            f'[source]\nurl = "{self.upstream.xla.as_uri()}"\n'
            f'[headers]\ninto = "vendor"\nfiles = {json.dumps(self.headers)}\n'
            f'[protos]\ninto = "vendor"\nfiles = {json.dumps(PROTO_ROOTS)}\n{more}'
        )
        return {"pjrt-vendor.toml": text.encode()}

    def _patch(self):
        lines = (
            git(self.upstream.xla, "show", f"{self.commit}:{_PATCHED}").decode().splitlines(True)
        )
        edited = [*lines[:6], "A line of our own.\n", *lines[6:]]
        return "".join(
            difflib.unified_diff(lines, edited, f"a/{_PATCHED}", f"b/{_PATCHED}")
        ).encode()

    def _standalone_headers(self):
        """Those that include no other at either release, so that each adds one file."""
        include = '#.*include "(xla|tsl)/'
        found = [
            git(self.upstream.xla, "grep", "-EL", include, commit, "--", "xla/*.h")
            for commit in self.upstream.commits.values()
        ]
        old, new = ({line.partition(":")[2] for line in text.decode().split()} for text in found)
        return sorted(path for path in old & new if not path.startswith(("xla/ffi", "xla/pjrt/c")))


def fetching(standin, address, scratch):
    """The lock has the archive's hash, so ours verifies it and curl does not."""
    config = standin.config.replace(standin.download_url, f"{address}/{{release}}/{{asset}}")
    files = {"pjrt-vendor.toml": f'{config}[plugins.cpu]\nplatforms = ["linux-amd64"]\n'.encode()}
    fetch = [TOOL, "fetch-artifacts", "--platform", "linux-amd64"]
    files = _after([TOOL, "upgrade", "--release", standin.current.tag], files, scratch)

    def has_plugin(folder):
        sizes = [path.stat().st_size for path in folder.rglob("libpjrt_cpu.so")]
        return sizes == [standin.plugin.stat().st_size]

    pipe = ["bash", "-o", "pipefail", "-c", 'curl -fsS "$0" | tar xz', f"{address}/any/{ASSET}"]
    return [
        Contender(r"`curl \| tar xz`", pipe, verify=has_plugin),
        Contender(
            "pjrt-vendor fetch-artifacts",
            [*fetch, "--locked"],
            _after(fetch, files, scratch),
            has_plugin,
        ),
    ]


def large_archive(standin):
    """The plugin, with nine copies of it as sibling libraries."""

    def build(folder):
        with tarfile.open(folder / ASSET, "w:gz", compresslevel=6) as archive:
            for name in ("libpjrt_cpu.so", *(f"lib/libcopy{n}.so" for n in range(9))):
                archive.add(standin.plugin, f"./{name}")

    return material.once("benchmark-archive-1", build) / ASSET


def _after(command, files, scratch):
    """A project's files after `command`, without its cache."""
    folder = write_tree(scratch / "setup", files)
    run(command, folder)
    shutil.rmtree(folder / ".cache")
    paths = [path for path in folder.rglob("*") if path.is_file()]
    result = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    shutil.rmtree(folder)
    return result
