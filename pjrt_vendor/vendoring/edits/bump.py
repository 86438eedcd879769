"""Update versions in the user's own files, and no other byte of them."""

import bisect
import re

import webencodings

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
    return [match[1] for match in _matches(bump, _text(bump, data)[0])]


def apply_bump(bump: Bump, data: bytes | None, value: str) -> bytes:
    """`data` with `value` in the pattern's group, in the encoding and line ends that it had."""
    old, codec = _text(bump, data)
    matches, text = _matches(bump, old), old
    # The pattern saw the text without the CR of each CRLF. These are the places that lost one.
    lost = [match.start() - n for n, match in enumerate(re.finditer("\r\n", old))]
    for match in reversed(matches):
        start, end = (at + bisect.bisect_left(lost, at) for at in match.span(1))
        text = text[:start] + value + text[end:]
    if [match[1] for match in _find(bump, text)] != [value] * len(matches):
        raise ConfigError(
            f"[[bump]] for {bump.file}: the pattern would not find {value!r} again once written",
            hint="Widen its group so that it matches both the old and the new value.",
        )
    bom = (data or b"").removesuffix(old.encode(codec, "surrogateescape"))
    return bom + text.encode(codec, "surrogateescape")


def _text(bump: Bump, data: bytes | None) -> tuple[str, str]:
    """The text with its own line ends, and the codec that gives its bytes back."""
    if data is None:
        raise _no_match(bump, "the file does not exist")
    try:
        text, encoding = webencodings.decode(data, "utf-8", errors="surrogateescape")
        text.encode(encoding.codec_info.name, "surrogateescape")
    except UnicodeError:
        raise _no_match(bump, "the file is damaged UTF-16, or is not text") from None
    return text, encoding.codec_info.name


def _find(bump: Bump, text: str) -> list[re.Match[str]]:
    matches = re.finditer(bump.pattern, text.replace("\r\n", "\n"))
    return [match for match in matches if match[1] is not None]


def _matches(bump: Bump, text: str) -> list[re.Match[str]]:
    if matches := _find(bump, text):
        return matches
    raise _no_match(bump, f"nothing matches {bump.pattern}")


def _no_match(bump: Bump, problem: str) -> FindingError:
    hint = "Fix its `file` or `pattern` in the config."
    return FindingError(f"[[bump]] for {bump.file}: {problem}", hint=hint, code="no-match")


def _why_unknown(name: str, release: str | None) -> str:
    if name == "api_version":
        return "It is read from xla/pjrt/c/pjrt_c_api.h, which this commit lacks."
    if release is None:
        return "It comes from a ZML release. Add [releases] to the config, and pin one."
    if name == "plugin_version":
        return f"{release} has no version number. Use {{release}}."
    return "ZML's build settings do not state it, or the cuda plugin is not ZML's. Remove it."
