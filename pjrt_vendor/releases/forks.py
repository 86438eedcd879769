"""Read the build settings of a backend that was built from its own commit, often a fork's."""

from collections.abc import Sequence

from pjrt_vendor.core.cache import recall, remember
from pjrt_vendor.core.encoding import decode, encode
from pjrt_vendor.core.errors import OutsideError
from pjrt_vendor.core.hashing import sha256
from pjrt_vendor.core.session import Session
from pjrt_vendor.upstream.repository import Repository


def read_from_forks(urls: Sequence[str], commit: str, path: str, session: Session) -> str:
    """The file from the first repository that has it. Empty, with a warning, if none does."""
    repositories = [Repository(url, session) for url in urls]
    entries = [
        f"releases/{sha256(encode(f'{each.name} {commit}:{path}'))}" for each in repositories
    ]
    if data := next(filter(None, map(recall, entries)), None):
        return decode(data)
    problem = f"it is not in {' or '.join(each.name for each in repositories)}"
    hint = "Set `fork_url` in [releases] to a repository that has that commit."
    for repository, entry in zip(repositories, entries, strict=True):
        try:
            if data := repository.read_files([commit], [path]).get(commit, {}).get(path):
                remember(entry, data)
                return decode(data)
        except OutsideError as error:
            problem, hint = error.message, error.hint
    session.warn(
        f"the CUDA version and GPUs of a release are unknown, since they are in {path} at XLA "
        f"commit {commit[:7]}, and {problem}. {hint}"
    )
    return ""
