"""Hash files, and compare them with their hashes."""

import hashlib
import re

from pjrt_vendor.core.encoding import BOM

#: The control characters that no text file has.
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x19]")


def is_binary(data: bytes) -> bool:
    return bool(_BINARY.search(data))


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def has_hash(data: bytes, digest: str) -> bool:
    """Whether `data` is the file that hashed to `digest`, but for a text's BOM and line ends."""
    if sha256(data) == digest:
        return True
    if is_binary(data):
        return False
    plain = data.removeprefix(BOM).replace(b"\r\n", b"\n")
    return digest in (sha256(plain), sha256(plain.replace(b"\n", b"\r\n")))
