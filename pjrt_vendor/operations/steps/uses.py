"""The lines of a project's own code that use a name whose change breaks something."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pjrt_vendor.compare.change import Change
from pjrt_vendor.core.text import decode
from pjrt_vendor.project.lock import LOCK_NAME
from pjrt_vendor.project.own_files import list_files
from pjrt_vendor.project.project import Project

_LARGEST_SOURCE_FILE = 2_000_000
_NOT_CODE = (".md", ".rst", ".txt", ".patch", ".diff", ".lock")


@dataclass(frozen=True)
class Use:
    #: The change's name.
    name: str
    path: str
    line: int
    text: str


def find_uses(project: Project, changes: Sequence[Change]) -> list[Use]:
    """A search for words, so it works in any language."""
    breaking = [c for c in changes if c.breaks and c.identifiers and c.kind != "added"]
    uses = []
    for path, text in _own_code(project) if breaking else ():
        for change in breaking:
            words = [word for word in change.identifiers if word in text]
            if words and _is_in_scope(change, text):
                # Patches commonly rename the API's fields with a trailing underscore.
                pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, words))})_?\b")
                uses += [
                    Use(change.name, path, number, line.strip()[:200])
                    for number, line in enumerate(text.split("\n"), 1)
                    if pattern.search(line)
                ]
    return sorted(uses, key=lambda use: (use.path, use.line))


def _is_in_scope(change: Change, text: str) -> bool:
    """A field named like a plain word, such as `deleter`, counts only near its type's name."""
    *owners, name = change.name.split(".")
    return change.what != "field" or name.count("_") > 1 or not owners or owners[-1] in text


def _own_code(project: Project) -> Iterator[tuple[str, str]]:
    skipped = {*project.lock.owned, LOCK_NAME, project.config_name}
    for path in list_files(project.root):
        if path in skipped or path.lower().endswith(_NOT_CODE):
            continue
        if (project.root / path).stat().st_size <= _LARGEST_SOURCE_FILE:
            text = decode(project.read(path) or b"")
            if "\0" not in text:
                yield path, text
