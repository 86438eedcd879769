"""Recognise the URL of a repository on github.com."""

import re

_REPOSITORY = (
    r"(?i)(?:[\w+]+://)?(?:[^/]*@)?(?:www\.)?github\.com(?::\d+)?[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?"
)


def repository_name(url: str) -> str | None:
    """`OWNER/NAME`, from any of git's spellings."""
    match = re.fullmatch(_REPOSITORY, url)
    return match[1] if match else None
