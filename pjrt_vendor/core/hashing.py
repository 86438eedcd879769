"""Hash files, and compare them with their hashes."""

import hashlib

from pjrt_vendor.core.encoding import BOM


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def has_hash(data: bytes, digest: str) -> bool:
    """Whether `data` is the file that hashed to `digest`, but for what a checkout may change."""
    if sha256(data) == digest:
        return True
    plain = data.removeprefix(BOM).replace(b"\r\n", b"\n")
    return digest in (sha256(plain), sha256(plain.replace(b"\n", b"\r\n")))
