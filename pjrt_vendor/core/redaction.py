"""Keep credentials out of messages and stored files."""

import re


def redact(text: str) -> str:
    """Remove the login from every URL in `text`."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
