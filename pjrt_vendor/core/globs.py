"""Match paths against the globs of the config."""

import re
from collections.abc import Iterable
from functools import cache


def is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def matches_any(path: str, patterns: Iterable[str]) -> bool:
    """`*` stays within a folder and `**` crosses them. A folder's name stands for all in it."""
    return any(
        re.fullmatch(translate(pattern), path)
        if is_glob(pattern)
        else path == pattern or path.startswith(f"{pattern}/")
        for pattern in patterns
    )


@cache
def translate(glob: str) -> str:
    """The regular expression for a glob."""
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    return "".join(
        wildcards.get(token) or (token.replace("[!", "[^") if len(token) > 1 else re.escape(token))
        for token in re.findall(r"\*\*/?|\[!?(?:\w|a-z|A-Z|0-9)+\]|.", glob)
    )
