"""The wheels that the user's package indexes offer, found as pip would find them."""

import base64
import functools
import json
import netrc
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from packaging.tags import Tag
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from pjrt_vendor.core.encoding import decode
from pjrt_vendor.core.errors import OutsideError
from pjrt_vendor.core.session import Session
from pjrt_vendor.net import http, pip_config

_JSON = "application/vnd.pypi.simple.v1+json"
_ACCEPT = f"{_JSON}, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"


@dataclass(frozen=True)
class Wheel:
    filename: str
    version: Version
    tags: frozenset[Tag]
    location: http.Remote | Path
    sha256: str | None
    yanked: bool


def pages(project: str, folder: Path) -> list[http.Remote | Path]:
    """Every place that may list files of a project, the local ones first."""
    urls = pip_config.settings().get("find-links", "").split()
    urls += [f"{index.rstrip('/')}/{project}/" for index in pip_config.index_urls()]
    places = [_place(url, url, folder) for url in dict.fromkeys(urls)]
    return sorted(places, key=lambda place: isinstance(place, http.Remote))


def wheels_on(page: http.Remote | Path, project: str, session: Session) -> list[Wheel]:
    index_url = page.as_uri() if isinstance(page, Path) else page.url
    try:
        found = (_wheel(file, project, index_url, session.folder) for file in _files(page, session))
        return [wheel for wheel in found if wheel]
    # HTMLParser reports a bad declaration with an AssertionError.
    except (ValueError, KeyError, TypeError, AttributeError, AssertionError, RecursionError):
        raise OutsideError(
            f"{http.shown(index_url)} is not a page of a package index",
            hint="Check the index settings that `pip config list` shows.",
        ) from None
    except OutsideError as error:
        if error.code == "not-found":
            return []
        raise


def _files(page: http.Remote | Path, session: Session) -> Iterator[dict[str, Any]]:
    """The files of a folder or a page, as the JSON form of the simple repository API has them."""
    if isinstance(page, Path):
        for path in sorted(page.iterdir()) if page.is_dir() else [page]:
            if path.suffix.lower() in (".html", ".htm") and path.is_file():
                yield from _Anchors(decode(path.read_bytes()), path.as_uri()).files
            elif path.is_file():
                yield {"url": path.as_uri()}
        return
    asking = http.Remote(page.url, {**page.headers, "Accept": _ACCEPT}, page.network)
    reply = http.fetch(asking, http.Retries(session, tries=3))
    if reply.content_type.lower().startswith(_JSON):
        for file in json.loads(reply.content)["files"]:
            yield file | {"url": urljoin(reply.url, file["url"])}
    else:
        yield from _Anchors(decode(reply.content), reply.url).files


class _Anchors(HTMLParser):
    def __init__(self, text: str, url: str) -> None:
        super().__init__()
        self.base = url
        self.files: list[dict[str, Any]] = []
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = dict(attrs)
        href = values.get("href") or ""
        if tag == "base":
            self.base = urljoin(self.base, href)
        elif tag == "a" and ".whl" in href:
            self.files.append({"url": urljoin(self.base, href), "yanked": "data-yanked" in values})


def _wheel(file: dict[str, Any], project: str, index_url: str, folder: Path) -> Wheel | None:
    url, _, fragment = file["url"].partition("#")
    filename = str(file.get("filename") or unquote(urlsplit(url).path.rpartition("/")[2]))
    try:
        name, version, _, tags = parse_wheel_filename(filename)
    except ValueError:
        return None
    if name != project or not re.fullmatch(r"[\w.+!-]+", filename):
        return None
    place = _place(url, index_url, folder)
    if isinstance(place, Path) and not index_url.startswith("file:"):
        raise ValueError("a server must not point at local files")
    digest = (file.get("hashes") or {}).get("sha256") or fragment.partition("sha256=")[2]
    digest = digest.lower() if re.fullmatch("[0-9a-fA-F]{64}", digest) else None
    return Wheel(filename, version, tags, place, digest, file.get("yanked") not in (None, False))


def _place(url: str, index_url: str, folder: Path) -> http.Remote | Path:
    """A URL with pip's network settings, and the login that belongs to its host."""
    if isinstance(path := http.locate(url, folder), Path):
        return path
    pip = pip_config.settings()
    target, index = urlsplit(url), urlsplit(index_url)
    host = target.netloc.rpartition("@")[2]
    if (target.scheme, target.netloc) == (index.scheme, index.netloc.rpartition("@")[2]):
        url = target._replace(netloc=index.netloc).geturl()
    timeout = pip.get("timeout") or pip.get("default-timeout") or 0
    network = http.Network(
        cert=os.path.expanduser(pip.get("cert", "")),  # noqa: PTH111
        client_cert=os.path.expanduser(pip.get("client-cert", "")),  # noqa: PTH111
        proxy=pip.get("proxy"),
        verify=not {host, target.hostname} & set(pip.get("trusted-host", "").split()),
        timeout=max(float(timeout), http.Network.timeout),
    )
    return http.Remote(url, _netrc_login(target.hostname or ""), network)


@functools.cache
def _netrc_login(host: str) -> dict[str, str]:
    try:
        user, _, password = netrc.netrc(os.environ.get("NETRC")).hosts[host]
    except (OSError, KeyError, UnicodeError, netrc.NetrcParseError):
        return {}
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}
