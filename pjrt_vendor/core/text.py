"""Text as people save it: with or without a BOM, with LF or CRLF."""

import hashlib
import re

BOM = b"\xef\xbb\xbf"


def normalize(data: bytes) -> bytes:
    """Drop a BOM and turn CRLF into LF."""
    return data.removeprefix(BOM).replace(b"\r\n", b"\n")


def from_utf16(data: bytes) -> bytes:
    """Windows PowerShell redirects text to files as UTF-16. Other data is left as it is."""
    is_utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    return data.decode("utf-16", "replace").encode() if is_utf16 else data


def decode(data: bytes) -> str:
    """Normalized text. Bytes that are not UTF-8 survive the way back through `encode`."""
    return normalize(data).decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def has_hash(data: bytes, digest: str) -> bool:
    """Whether `data` is the file that hashed to `digest`, but for what a checkout may change."""
    if sha256(data) == digest:
        return True
    plain = normalize(data)
    return digest in (sha256(plain), sha256(plain.replace(b"\n", b"\r\n")))


def redact(text: str) -> str:
    """Remove the credentials from every URL in `text`."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def fill(template: str, values: dict[str, str]) -> str:
    """Replace each `{name}` that `values` has. Other braces stay as they are."""
    return re.sub(r"\{(\w+)\}", lambda match: values.get(match[1], match[0]), template)


def plural(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith(("ch", "sh", "s")) else "s"
    return f"{count} {noun}{ending}"
