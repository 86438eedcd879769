"""`[[rewrite]]`: edits by regular expression."""

import re

from pjrt_vendor.core.encoding import decode, encode
from pjrt_vendor.core.errors import FindingError
from pjrt_vendor.core.wording import plural
from pjrt_vendor.project.config.files import Rewrite


def apply_rewrite(rule: Rewrite, data: bytes) -> bytes:
    text, count = re.subn(rule.pattern, rule.replace, decode(data))
    if count == 0 or rule.count not in (None, count):
        found = f"matches {plural(count, 'time')}, not {rule.count}" if count else "matches nothing"
        raise FindingError(
            f"[[rewrite]] for {rule.file}: {rule.pattern} {found}",
            hint="Fix the rule in the config, or remove it if upstream no longer needs it.",
            code="no-match",
        )
    return encode(text)
