"""XLA's files, fetched one by one into a cache that is keyed by git's own ids."""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from pjrt_vendor.core.cache import recall, remember
from pjrt_vendor.core.errors import OutsideError, UsageError
from pjrt_vendor.core.session import Session
from pjrt_vendor.upstream.repository import Repository

API_HEADER = "xla/pjrt/c/pjrt_c_api.h"
#: XLA's build puts this folder on the include path, so its files go by `tsl/…`.
TSL_FOLDER = "third_party/tsl/"


class Upstream:
    def __init__(self, url: str, session: Session, hint: str = "Check it, and [source] url."):
        self.repository = Repository(url, session)
        self.session = session
        self._hint = hint
        self._blobs: dict[str, bytes] = {}
        self._snapshots: dict[str, Snapshot] = {}

    def at(self, commit: str) -> "Snapshot":
        if commit not in self._snapshots:
            listing = recall(f"git/trees/{commit}") or self._fetch_listing(commit)
            self._snapshots[commit] = Snapshot(self, commit, parse_listing(listing))
        return self._snapshots[commit]

    def blobs(self, ids: Collection[str]) -> dict[str, bytes]:
        """Fetches all that the cache lacks in one request."""
        for blob in set(ids) - self._blobs.keys():
            data = recall(f"git/blobs/{blob}")
            if data is not None and blob_id(data) == blob:
                self._blobs[blob] = data
        if missing := sorted(set(ids) - self._blobs.keys()):
            what = f"{len(missing)} of XLA's files"
            with self.repository.open(what, missing, leave_out="blob:none", history=True) as found:
                fetched = found.read(missing)
            if lacking := [blob for blob in missing if blob not in fetched]:
                raise OutsideError(
                    f"{self.repository.name} lacks the content of a file (blob {lacking[0]})",
                    hint="If it is a partial clone, use a full one or the URL that it came from.",
                    code="git",
                )
            for blob, data in fetched.items():
                remember(f"git/blobs/{blob}", data)
            self._blobs.update(fetched)
        return {blob: self._blobs[blob] for blob in ids}

    def commit_times(self, commits: Collection[str]) -> dict[str, int]:
        """When each commit was made. One that the repository lacks is left out."""
        with self.repository.open("commit dates", sorted(commits), leave_out="tree:0") as found:
            return found.commit_times(commits)

    def api_versions(self, commits: Collection[str]) -> dict[str, str]:
        """The PJRT API version of each commit that the cache or the repository has."""
        cached = {commit: recall(f"git/api/{commit}") for commit in commits}
        versions = {commit: version.decode() for commit, version in cached.items() if version}
        wanted = sorted(set(commits) - versions.keys())
        try:
            headers = self._header_ids(wanted) if wanted else {}
            contents = self.blobs(headers.values())
        except OutsideError as error:
            self.session.warn(f"some API versions are unknown: {error.message}")
            return versions
        for commit, blob in headers.items():
            if version := api_version(contents[blob]):
                remember(f"git/api/{commit}", version.encode())
                versions[commit] = version
        return versions

    def unknown_revision(self, revision: str) -> UsageError:
        stale = " Fetch into the clone if it is out of date." if self.repository.is_clone else ""
        message = f"{self.repository.name} has no commit, branch or tag {revision!r}"
        return UsageError(message, hint=self._hint + stale, code="unknown-revision")

    def _header_ids(self, commits: list[str]) -> dict[str, str]:
        with self.repository.open("XLA's file lists", commits, leave_out="blob:none") as found:
            listings = {
                commit: parse_listing(found.git("ls-tree", "-z", commit, "--", API_HEADER))
                for commit in found.commit_times(commits)
            }
        return {commit: ids[API_HEADER] for commit, ids in listings.items() if ids}

    def _fetch_listing(self, commit: str) -> bytes:
        with self.repository.open(f"commit {commit[:7]}", [commit], leave_out="blob:none") as found:
            result = found.attempt("ls-tree", "-r", "-z", "--full-tree", commit)
        if result.status:
            raise self.unknown_revision(commit)
        remember(f"git/trees/{commit}", result.out)
        return result.out


@dataclass(frozen=True)
class Snapshot:
    upstream: Upstream
    commit: str
    #: Path to blob id.
    ids: Mapping[str, str]

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """The content of those of `paths` that exist."""
        ids = {path: self.ids[path] for path in paths if path in self.ids}
        contents = self.upstream.blobs(ids.values())
        return {path: contents[blob] for path, blob in ids.items()}

    def api_version(self) -> str | None:
        return api_version(self.read([API_HEADER]).get(API_HEADER, b""))


def parse_listing(listing: bytes) -> dict[str, str]:
    """The regular files in the output of `ls-tree -z`. Symlinks and submodules are left out."""
    # An entry is `100644 blob ID<tab>PATH`.
    entries = listing.decode(errors="surrogateescape").split("\0")
    return {include_path(entry[53:]): entry[12:52] for entry in entries if entry.startswith("100")}


def include_path(path: str) -> str:
    return path.removeprefix(TSL_FOLDER) if path.startswith(f"{TSL_FOLDER}tsl/") else path


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def api_version(header: bytes) -> str | None:
    parts = dict(re.findall(rb"(?m)^#\s*define\s+PJRT_API_(MAJOR|MINOR)\s+(\d+)", header))
    return f"{int(parts[b'MAJOR'])}.{int(parts[b'MINOR'])}" if len(parts) == 2 else None
