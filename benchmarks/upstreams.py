"""The repositories that every contender fetches from, over file://."""

import os
import random
import re
from dataclasses import dataclass
from pathlib import Path

from tests.support import material
from tests.support.repos import ReleasesRepo, Repo, git

_REAL_RELEASES = {
    "v14.0.1": "9a77a882bb2bc75cb8c29620ff8cd0fd089bdc86",
    "v17.0.0": "9e9a0fb13b164c9875349246d1d8616a267c9bf5",
}


@dataclass(frozen=True)
class Upstream:
    description: str
    #: Two commits and no history, which spares a peer that clones everything.
    xla: Path
    releases: Path
    #: Tag to commit, the old release first.
    commits: dict[str, str]
    #: The same with all its history, when it is the real one.
    history: Path | None = None


def choose(standin, scratch):
    if not (os.environ.get("XLA_SRC") and os.environ.get("ZML_SRC")):
        folder = material.once("benchmark-tree-1", lambda to: _generate(to, standin))
        commits = git(folder / "xla", "rev-list", "--reverse", "main").decode().split()
        return Upstream(
            "a generated tree of XLA's size around the stand-in's real headers and protos "
            "(set XLA_SRC and ZML_SRC to clones for the real ones)",
            folder / "xla",
            folder / "releases",
            dict(zip((standin.old.tag, standin.current.tag), commits, strict=True)),
        )
    old, new = _REAL_RELEASES.values()
    xla = _view("XLA_SRC", scratch / "xla", {"refs/heads/main": new, "refs/heads/old": old})
    (xla / ".git" / "shallow").write_text(f"{old}\n{new}\n")
    listing = git(os.environ["ZML_SRC"], "show-ref", "--tags").decode()
    tags = {name: target for target, name in map(str.split, listing.splitlines())}
    return Upstream(
        "the real XLA and ZML repositories",
        xla,
        _view("ZML_SRC", scratch / "releases", tags),
        _REAL_RELEASES,
        _view("XLA_SRC", scratch / "history", {"refs/heads/main": new}),
    )


def _view(variable, folder, refs):
    """A repository that borrows the objects of a clone, so that the clone is never written to."""
    path = Repo(folder).path
    objects = git(
        os.environ[variable], "rev-parse", "--path-format=absolute", "--git-path", "objects"
    )
    (path / ".git/objects/info/alternates").write_bytes(objects)
    updates = "".join(f"create {name} {target}\n" for name, target in refs.items())
    git(path, "update-ref", "--stdin", stdin=updates.encode())
    return path


def _generate(folder, standin):
    """8,300 files, made of the words of the real headers so that they compress like code."""
    chance = random.Random(0)
    words = re.findall(rb"\w{3,}", b" ".join(standin.current.headers.values()))

    def source():
        lines = [b"// %b\n" % b" ".join(chance.choices(words, k=5)) for _ in range(90)]
        return b"".join(chance.choices(lines, k=220))

    files = {
        f"xla/part{n % 20}/unit{n % 600}/file{n}.{'cc' if n % 3 else 'h'}": source()
        for n in range(8300)
    }
    xla, releases = Repo(folder / "xla"), ReleasesRepo(folder / "releases")
    git(xla.path, "config", "gc.auto", "0")
    for version in (standin.old, standin.current):
        releases.release(version.tag, xla.commit({**files, **version.headers, **version.protos}))
    git(xla.path, "gc", "--quiet")
