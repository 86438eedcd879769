"""Explain the edits that need no patch: a formatter's layout, and a banner at the top."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pjrt_vendor.core.encoding import decode
from pjrt_vendor.core.errors import VendorError
from pjrt_vendor.core.session import Session
from pjrt_vendor.core.wording import plural
from pjrt_vendor.vendoring.adopt.copies import Copy
from pjrt_vendor.vendoring.adopt.finding import Finding, Table
from pjrt_vendor.vendoring.adopt.likeness import differing_lines, word_counts
from pjrt_vendor.vendoring.adopt.texts import Line
from pjrt_vendor.vendoring.edits.filter import run_filter_on

_CLANG_FORMAT = ("clang-format", "--assume-filename={file}")
#: Fewer lines of another layout are a hand's work, and no reason to depend on a formatter.
_FEWEST_LINES = 10
_MOST_TRIED = 20


def find_formatting(
    root: Path,
    group: str,
    copies: Mapping[str, Copy],
    pristine: Mapping[str, bytes],
    session: Session,
) -> list[Finding]:
    """Both mappings go by upstream's path."""
    findings, pairs = [], []
    for file, copy in copies.items():
        banner = _banner(copy.data, pristine[file])
        pairs.append((copy, banner + pristine[file]))
        if banner:
            findings.append(_rewrite(file, copy, banner))
    respaced = [(copy, theirs) for copy, theirs in pairs if _is_respaced(copy.data, theirs)]
    if not respaced:
        return findings
    table = Table((group,), {"filter": _CLANG_FORMAT})
    summary = f"clang-format lays out {plural(len(respaced), 'file')}"
    finding = Finding("filter", summary, [table])
    # Untouched files are tried too, since the filter would apply to them.
    untouched = [(copy, theirs) for copy, theirs in pairs if copy.data == theirs]
    doubt = _try_clang_format(root, respaced[:_MOST_TRIED] + untouched[:_MOST_TRIED], session)
    return [*findings, replace(finding, doubt=doubt)]


def _banner(copy: bytes, original: bytes) -> bytes:
    """The comment that the copy has above the original's first line."""
    first_line = original.partition(b"\n")[0]
    start = (b"\n" + copy).find(b"\n" + first_line + b"\n") if first_line.strip() else 0
    above = copy[: max(start, 0)]
    lines = re.sub(r"(?s)/\*.*?\*/", "", decode(above)).split("\n")
    is_only_comment = all(line.lstrip().startswith("//") or not line.strip() for line in lines)
    return above if is_only_comment and above.strip() else b""


def _rewrite(file: str, copy: Copy, banner: bytes) -> Finding:
    text = decode(banner)
    keys = {"file": file, "pattern": r"\A", "replace": text.replace("\\", "\\\\")}
    seen = Line(copy.path, 1, text.partition("\n")[0])
    return Finding("banner", f"a comment on top of {copy.path}", [Table(("rewrite",), keys)], seen)


def _is_respaced(copy: bytes, original: bytes) -> bool:
    """Whether far more lines differ than words do."""
    if copy == original:
        return False
    lines = differing_lines(copy, original)
    ours, theirs = word_counts(copy), word_counts(original)
    return lines >= _FEWEST_LINES and lines > 2 * ((ours - theirs) + (theirs - ours)).total()


def _try_clang_format(root: Path, pairs: list[tuple[Copy, bytes]], session: Session) -> str:
    """Why it is not sure that clang-format made the copies. Empty if it is."""
    before = after = 0
    for copy, original in pairs:
        try:
            formatted = run_filter_on(_CLANG_FORMAT, copy.path, original, root, session)
        except VendorError as error:
            session.detail(error.message)
            return "only the layout differs, but clang-format is missing or fails here"
        before += differing_lines(copy.data, original)
        after += differing_lines(copy.data, formatted)
    return "" if after * 2 < before else "only the layout differs, but not as clang-format has it"
