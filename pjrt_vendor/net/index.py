"""The files that the user's package indexes offer, found as pip would find them."""

import functools
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from pjrt_vendor.core.errors import OutsideError, UsageError
from pjrt_vendor.core.session import Session
from pjrt_vendor.net import http

_JSON = "application/vnd.pypi.simple.v1+json"
_ACCEPT = f"{_JSON}, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"

# Only pip knows how its files, sections and variables add up. It runs in a child, since importing
# it changes the logging of the whole process.
_ASK_PIP = """
import json
from pip._internal.commands import create_command
print(json.dumps(vars(create_command("download").parse_args([])[0]), default=str))
"""


@dataclass(frozen=True)
class Link:
    filename: str
    location: http.Remote | Path
    sha256: str | None = None
    yanked: bool = False


def pages(project: str) -> list[http.Remote | Path]:
    """Every place that may list files of a project, the local ones first."""
    pip = _pip_settings()
    indexes = [] if pip["no_index"] else [pip["index_url"], *pip["extra_index_urls"]]
    urls = [*pip["find_links"], *(f"{index.rstrip('/')}/{project}/" for index in indexes)]
    places = [_place(url, url) for url in dict.fromkeys(urls)]
    return sorted(places, key=lambda place: isinstance(place, http.Remote))


def links(page: http.Remote | Path, session: Session) -> list[Link]:
    if isinstance(page, Path):
        return list(_local_links(page))
    try:
        with http.client(session, page.network) as client:
            reply = http.Retries(session, 3).run(
                lambda: http.read(client, page, {"Accept": _ACCEPT})
            )
    except OutsideError as error:
        if error.code == "not-found":
            return []
        raise
    is_json = reply.headers.get("content-type", "").lower().startswith(_JSON)
    return parse_page(reply.text, str(reply.url), page.url, is_json=is_json)


def parse_page(text: str, url: str, index_url: str, *, is_json: bool = False) -> list[Link]:
    """The wheels on a page of the simple repository API, in either of its forms."""
    try:
        return [
            _link(urljoin(url, file["url"]), file, index_url)
            for file in (json.loads(text)["files"] if is_json else _Anchors(text).files)
        ]
    # HTMLParser reports a bad declaration with an AssertionError.
    except (ValueError, KeyError, TypeError, AttributeError, AssertionError, RecursionError):
        raise OutsideError(
            f"{http.shown(url)} is not a page of a package index",
            hint="Check the index settings that `pip config list` shows.",
        ) from None


def _local_links(page: Path) -> Iterator[Link]:
    for path in sorted(page.iterdir()) if page.is_dir() else [page]:
        if path.suffix.lower() in (".html", ".htm") and path.is_file():
            yield from parse_page(path.read_text("utf-8", "replace"), path.as_uri(), path.as_uri())
        elif path.is_file():
            yield Link(path.name, path)


def _link(url: str, file: dict[str, Any], index_url: str) -> Link:
    url, _, fragment = url.partition("#")
    digest = (file.get("hashes") or {}).get("sha256") or fragment.partition("sha256=")[2]
    if url.lower().startswith("file:") and "://" in index_url and index_url[:5].lower() != "file:":
        raise ValueError("a server must not point at local files")
    return Link(
        filename=str(file.get("filename") or unquote(urlsplit(url).path.rpartition("/")[2])),
        location=_place(url, index_url),
        sha256=digest.lower() if re.fullmatch("[0-9a-fA-F]{64}", digest) else None,
        yanked=file.get("yanked") not in (None, False),
    )


class _Anchors(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.base = ""
        self.files: list[dict[str, Any]] = []
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = dict(attrs)
        href = values.get("href") or ""
        if tag == "base":
            self.base = self.base or href
        elif tag == "a" and ".whl" in href:
            url = urljoin(self.base, href) if self.base else href
            self.files.append({"url": url, "yanked": "data-yanked" in values})


def _place(url: str, index_url: str) -> http.Remote | Path:
    """A URL with pip's network settings, and the login that belongs to its host."""
    place = http.locate(url, Path.cwd())
    if isinstance(place, Path):
        return place
    pip = _pip_settings()
    target, index = urlsplit(url), urlsplit(index_url)
    host = target.netloc.rpartition("@")[2]
    if (target.scheme, target.netloc) == (index.scheme, index.netloc.rpartition("@")[2]):
        url = target._replace(netloc=index.netloc).geturl()
    proxy = pip["proxy"] or None
    network = http.Network(
        cert=pip["cert"],
        client_cert=pip["client_cert"],
        proxy=proxy if proxy is None or "://" in proxy else f"http://{proxy}",
        verify=not {host, target.hostname} & set(pip["trusted_hosts"]),
        timeout=max(pip["timeout"], http.Network.timeout),
    )
    return replace(place, url=url, headers=_netrc_login(target.hostname or ""), network=network)


@functools.cache
def _netrc_login(host: str) -> dict[str, str]:
    import base64
    import netrc
    import os

    try:
        user, _, password = netrc.netrc(os.environ.get("NETRC")).hosts[host]
    except (OSError, KeyError, UnicodeError, netrc.NetrcParseError):
        return {}
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


@functools.cache
def _pip_settings() -> Any:
    done = subprocess.run(
        [sys.executable, "-P", "-c", _ASK_PIP], capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        reason = (done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2]
        raise UsageError(
            f"pip's settings cannot be read: {reason}",
            hint="`pip config debug` lists its files and variables.",
            code="pip-config",
        )
    return json.loads(done.stdout.splitlines()[-1])
