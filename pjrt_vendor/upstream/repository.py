"""Read a git repository: a local clone in place, or a remote through throw-away partial fetches.

Nothing here writes to a clone or keeps a repository between runs, so there is none to corrupt.
"""

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pjrt_vendor.core.encoding import encode
from pjrt_vendor.core.errors import OutsideError, offline_error
from pjrt_vendor.core.git import GitResult, run_git
from pjrt_vendor.core.redaction import redact
from pjrt_vendor.core.session import Session

_SCRATCH_CONFIG = """\
[core]
repositoryformatversion = 1
bare = true
hooksPath = /dev/null
fsync = none
[extensions]
partialClone = origin
[fetch]
negotiationAlgorithm = noop
writeCommitGraph = false
[maintenance]
auto = false
[gc]
auto = 0
"""


class Objects:
    """A folder of git objects that can be queried."""

    def __init__(self, url: str, options: Sequence[str], env: dict[str, str]) -> None:
        self._url = url
        self._options = options
        self._env = env

    def attempt(self, *args: str, stdin: str = "") -> GitResult:
        return run_git(*self._options, *args, stdin=encode(stdin), env=self._env)

    def git(self, *args: str, stdin: str = "") -> bytes:
        return _checked(self.attempt(*args, stdin=stdin), self._url)

    def read(self, names: Sequence[str]) -> dict[str, bytes]:
        """The content of each object, by id or `commit:path`. Absent ones are left out."""
        out = self.git("cat-file", "--batch", stdin="".join(f"{name}\n" for name in names))
        contents, at = {}, 0
        for name in names:
            end = out.index(b"\n", at)
            size, at = out[at:end].split()[-1], end + 1
            if size.isdigit():
                contents[name] = out[at : at + int(size)]
                at += int(size) + 1
        return contents

    def find_commit(self, revision: str) -> GitResult:
        return self.attempt("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def commit_times(self, commits: Iterable[str]) -> dict[str, int]:
        # Unlike `log`, rev-list with --missing never asks the remote for an absent commit.
        query = ("rev-list", "--no-walk", "--timestamp", "--ignore-missing", "--missing=allow-any")
        lines = self.git(*query, *commits).decode().splitlines()
        return {commit: int(time) for time, commit in map(str.split, lines)}


class Repository:
    def __init__(self, url: str, session: Session) -> None:
        self.url = url
        self.name = redact(url)
        self.is_clone = Path(url).is_absolute()
        self._session = session

    def refs(self, *patterns: str) -> dict[str, str]:
        """Each matching ref's commit."""
        self._require_reach(f"The list of refs of {self.name}")
        listing = _checked(run_git("ls-remote", "--", self.url, *patterns), self.url)
        pairs = (line.split("\t") for line in listing.decode(errors="replace").splitlines())
        # An annotated tag is listed twice, the second time as the commit that it points to.
        return {ref.removesuffix("^{}"): commit for commit, ref in pairs}

    @contextmanager
    def open(
        self, what: str, wants: Sequence[str], *, leave_out: str, history: bool = False
    ) -> Iterator[Objects]:
        """Make `wants` (ids or refspecs) readable, less the objects that a git filter leaves out.

        An id that the repository lacks is skipped, so the caller finds it absent.
        """
        self._require_reach(what)
        self._session.detail(f"reading {what} from {self.name}")
        if self.is_clone:
            folder = Path(self.url)
            git_dir = folder / ".git" if (folder / ".git").exists() else folder
            # With no protocol allowed, a partial clone cannot fetch into itself.
            clone = Objects(self.url, [f"--git-dir={git_dir}"], {"GIT_ALLOW_PROTOCOL": "none"})
            clone.git("rev-parse", "--git-dir")  # Fails unless the folder is a repository.
            yield clone
            return
        with tempfile.TemporaryDirectory(prefix="pjrt-vendor-", ignore_cleanup_errors=True) as name:
            scratch = self._start_scratch(Path(name))
            options = [f"--filter={leave_out}", *([] if history else ["--depth=1"])]
            self._fetch(scratch, list(wants), options)
            yield scratch

    def _start_scratch(self, folder: Path) -> Objects:
        (folder / "objects").mkdir()
        (folder / "refs").mkdir()
        (folder / "HEAD").write_text("ref: refs/heads/main\n")
        (folder / "config").write_text(_SCRATCH_CONFIG)
        # The URL may hold a credential, so it stays off the disk.
        options = [f"--git-dir={folder}", "-c", f"remote.origin.url={self.url}"]
        # Git's hooks may be given these, and then the fetch would land in the user's repository.
        env = {"GIT_COMMON_DIR": str(folder), "GIT_OBJECT_DIRECTORY": str(folder / "objects")}
        return Objects(self.url, options, env)

    def _fetch(self, scratch: Objects, wants: list[str], options: list[str]) -> None:
        fetch = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", *options]
        while wants:
            result = scratch.attempt(*fetch, "--stdin", "origin", stdin="\n".join(wants) + "\n")
            lacking = re.search(r"not our ref ([0-9a-f]{40})", result.err)
            if not lacking or lacking[1] not in wants:
                _checked(result, self.url)
                return
            wants.remove(lacking[1])

    def _require_reach(self, what: str) -> None:
        if self.is_clone and not Path(self.url).is_dir():
            raise OutsideError(
                f"{self.url} is not a folder",
                hint="Set `url` in the config to a git URL, or to the path of a clone.",
                code="git",
            )
        if self._session.offline and not self.is_clone:
            raise offline_error(what)


def _checked(result: GitResult, url: str) -> bytes:
    if result.status:
        raise OutsideError(
            redact(f"git cannot read {url}:\n{result.err}"),
            hint="Check the URL, the network and git's credentials. --offline uses the cache.",
            code="git",
        )
    return result.out
