"""Keep text from outside from steering a terminal, now or when a report file is printed."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """Spell out each control character, as in `\\x1b`."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
