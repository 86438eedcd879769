"""GitHub's REST API: a convenience, for digests, private assets and short commit ids."""

import math
import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from pjrt_vendor.core.errors import OutsideError
from pjrt_vendor.core.session import Session
from pjrt_vendor.net import http

if TYPE_CHECKING:
    import httpx


@dataclass(frozen=True)
class Asset:
    #: None for an upload from before GitHub took digests.
    sha256: str | None
    #: The download through the API, which a private repository needs.
    download: http.Remote


def api_of(repo_url: str) -> str | None:
    """The API's URL for a repository on github.com, in any of git's spellings."""
    pattern = r"(?:[\w+]+://)?(?:[^/]*@)?(?:www\.)?github\.com(?::\d+)?[:/]([\w.-]+/[\w.-]+?)"
    match = re.fullmatch(pattern + r"(?:\.git)?/?", repo_url, re.IGNORECASE)
    return f"https://api.github.com/repos/{match[1]}" if match else None


def token() -> str | None:
    for name in ("GITHUB_TOKEN", "GH_TOKEN"):
        # Anything else could not be sent, and the complaint would quote it.
        if re.fullmatch(r"[!-~]+", value := os.environ.get(name, "").strip()):
            return value
    return None


def resolve_commit(repo_url: str, short_id: str, session: Session) -> str | None:
    """The full id of a commit, or None where GitHub cannot be asked or does not know it."""
    api = api_of(repo_url)
    if api is None or session.offline:
        return None
    url = f"{api}/commits/{quote(short_id, safe='')}"
    try:
        commit = _ask(_remote(url, "application/vnd.github.sha"), session).text.strip()
    except OutsideError as error:
        (session.note if error.code == "rate-limit" else session.detail)(error.message)
        return None
    return commit if re.fullmatch("[0-9a-f]{40}", commit) else None


def release_assets(api: str, tag: str, session: Session) -> dict[str, Asset]:
    """The assets of a release, by name."""
    api = api.rstrip("/")
    release = _remote(f"{api}/releases/tags/{quote(tag, safe='')}", "application/vnd.github+json")
    try:
        return {
            asset["name"]: Asset(
                _sha256(asset.get("digest") or ""),
                _remote(f"{api}/releases/assets/{asset.get('id')}", "application/octet-stream"),
            )
            for asset in _ask(release, session).json()["assets"]
        }
    except (ValueError, KeyError, TypeError, AttributeError):
        raise OutsideError(
            f"{http.shown(api)} does not answer as GitHub's API does",
            hint="Check `api_url` under [releases].",
        ) from None


def _sha256(digest: str) -> str | None:
    match = re.fullmatch("sha256:([0-9a-f]{64})", digest.lower())
    return match[1] if match else None


def _remote(url: str, accept: str) -> http.Remote:
    """`url` is the API's. The token never crosses a network in the clear."""
    headers = {"Accept": accept, "X-GitHub-Api-Version": "2022-11-28"}
    target = urlsplit(url)
    is_private = target.scheme == "https" or target.hostname in ("localhost", "127.0.0.1", "::1")
    if token() and is_private:
        headers["Authorization"] = f"Bearer {token()}"
    return http.Remote(url, headers)


def _ask(remote: http.Remote, session: Session) -> "httpx.Response":
    try:
        # GitHub asks for a minute or more at a rate limit, which a convenience is not worth.
        return http.fetch(remote, http.Retries(session, tries=2, rate_limit_pause=math.inf))
    except OutsideError as error:
        if error.code == "rate-limit" and not token():
            error.hint = "Set GITHUB_TOKEN to raise it."
        raise
