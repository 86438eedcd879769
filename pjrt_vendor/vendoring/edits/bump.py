"""Update versions in the user's own files, and no other byte of them."""

import bisect
import re

from pjrt_vendor.core.encoding import BOM, decode, encode
from pjrt_vendor.core.errors import ConfigError, FindingError
from pjrt_vendor.core.placeholders import fill
from pjrt_vendor.project.config.bumps import Bump


def wanted_text(bump: Bump, values: dict[str, str]) -> str:
    for name in re.findall(r"\{(\w+)\}", bump.value):
        if name not in values:
            raise ConfigError(
                f"[[bump]] for {bump.file}: {{{name}}} is not known at this pin",
                hint=_why_unknown(name, values.get("release")),
                code="unknown-value",
            )
    return fill(bump.value, values)


def current_texts(bump: Bump, data: bytes | None) -> list[str]:
    return [match[1] for match in _matches(bump, data)]


def apply_bump(bump: Bump, data: bytes | None, value: str) -> bytes:
    matches = _matches(bump, data)
    assert data is not None
    bom = BOM if data.startswith(BOM) else b""
    text = data.removeprefix(BOM).decode("utf-8", "surrogateescape")
    # The pattern saw the text without the CR of each CRLF. These are the places that lost one.
    lost = [match.start() - n for n, match in enumerate(re.finditer("\r\n", text))]
    for match in reversed(matches):
        start, end = (at + bisect.bisect_left(lost, at) for at in match.span(1))
        text = text[:start] + value + text[end:]
    result = bom + encode(text)
    if [match[1] for match in _find(bump, result)] != [value] * len(matches):
        raise ConfigError(
            f"[[bump]] for {bump.file}: the pattern would not find {value!r} again once written",
            hint="Widen its group so that it matches both the old and the new value.",
        )
    return result


def _find(bump: Bump, data: bytes) -> list[re.Match[str]]:
    return [match for match in re.finditer(bump.pattern, decode(data)) if match[1] is not None]


def _matches(bump: Bump, data: bytes | None) -> list[re.Match[str]]:
    if matches := _find(bump, data) if data is not None else []:
        return matches
    problem = "the file does not exist" if data is None else f"nothing matches {bump.pattern}"
    raise FindingError(
        f"[[bump]] for {bump.file}: {problem}",
        hint="Fix its `file` or `pattern` in the config.",
        code="no-match",
    )


def _why_unknown(name: str, release: str | None) -> str:
    if name == "api_version":
        return "It is read from xla/pjrt/c/pjrt_c_api.h, which this commit lacks."
    if release is None:
        return "It comes from a ZML release. Add [releases] to the config, and pin one."
    if name == "plugin_version":
        return f"{release} has no version number. Use {{release}}."
    return "ZML's build settings do not state it, or the cuda plugin is not ZML's. Remove it."
