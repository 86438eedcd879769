"""Read members of a large wheel by range requests, without downloading it."""

import io
import re
import ssl
import zipfile
from contextlib import contextmanager
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx
import truststore

from tests.support import material


@contextmanager
def open_wheel(name, version):
    """The Linux wheel that pip would take, as a `ZipFile`."""
    tags = [f"--platform={tag}" for tag in material.LINUX_X86]
    log = material.pip(
        "index", "versions", "-vv", "--only-binary=:all:", "--python-version=3.11", *tags, name
    )
    link = re.search(rf"(?m)Found link (\S+) .*version: {re.escape(version)}$", log)
    assert link, f"the package index has no {name} {version}"
    trust = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with httpx.Client(verify=trust, follow_redirects=True, timeout=180) as client:
        if link[1].startswith("file:"):
            source = url2pathname(urlsplit(link[1]).path)
        elif (size := _size(client, link[1])) is None:
            source = material.wheel(f"{name}=={version}")
        else:
            source = io.BufferedReader(_Ranges(client, link[1], size), 1 << 17)
        with zipfile.ZipFile(source) as wheel:
            yield wheel


def _size(client, url):
    """None when ranges cannot be had: the server lacks them, or wants pip's credentials."""
    with client.stream("GET", url, headers={"Range": "bytes=0-0"}) as response:
        if response.status_code != 206:
            return None
        return int(response.headers["Content-Range"].split("/")[1])


class _Ranges(io.RawIOBase):
    def __init__(self, client, url, size):
        self.client, self.url, self.size, self.position = client, url, size, 0

    def readable(self):
        return True

    def seekable(self):
        return True

    def seek(self, offset, whence=io.SEEK_SET):
        self.position = offset + (0, self.position, self.size)[whence]
        return self.position

    def readinto(self, buffer):
        end = min(self.position + len(buffer), self.size)
        if end <= self.position:
            return 0
        response = self.client.get(self.url, headers={"Range": f"bytes={self.position}-{end - 1}"})
        data = response.raise_for_status().content
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)
