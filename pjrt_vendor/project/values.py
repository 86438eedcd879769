"""The values, such as `{release}`, that the config can use in bumps, commands and URLs."""

import base64
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pjrt_vendor.core.errors import did_you_mean
from pjrt_vendor.core.placeholders import PLACEHOLDER
from pjrt_vendor.core.session import Session
from pjrt_vendor.cuda.gpu import CUDA_LIBRARIES
from pjrt_vendor.project.tags import version_of

VALUE_NAMES = (
    *("commit", "short_commit", "release", "plugin_version", "api_version"),
    *("cuda", "cuda_major", "cuda_major_minor", *CUDA_LIBRARIES),
    *("source_sha256", "source_integrity"),
)


class PluginValue(NamedTuple):
    """What a name such as `plugins.cpu.linux-amd64.url` asks for."""

    plugin: str
    #: Empty for `release`, which belongs to the whole plugin.
    platform: str
    fact: str

    @property
    def name(self) -> str:
        return ".".join(filter(None, ("plugins", *self)))


def parse_plugin_value(name: str) -> PluginValue | None:
    # A plugin's name may have dots of its own.
    if match := re.fullmatch(r"plugins\.(.+)\.([^.]+)\.(url|sha256|integrity)", name):
        return PluginValue(*match.groups())
    match = re.fullmatch(r"plugins\.(.+)\.release", name)
    return PluginValue(match[1], "", "release") if match else None


def pin_values(
    commit: str | None, release: str | None, api_version: str | None, cuda: Mapping[str, str]
) -> dict[str, str]:
    """The values that the pin itself gives, where they are known."""
    cuda_parts = cuda.get("cuda", "").split(".")
    values = {
        "commit": commit,
        "short_commit": commit and commit[:7],
        "release": release,
        "plugin_version": release and version_of(release),
        "api_version": api_version,
        "cuda_major": cuda_parts[0],
        "cuda_major_minor": ".".join(cuda_parts[:2]),
        **cuda,
    }
    return {name: value for name, value in values.items() if value}


def hash_values(
    source: str | None, plugins: Mapping[tuple[str, str], str | None]
) -> dict[str, str]:
    """Both forms of the source archive's SHA-256, and of each plugin's by name and platform."""
    digests = {f"plugins.{name}.{platform}.": sha for (name, platform), sha in plugins.items()}
    values: dict[str, str] = {}
    for prefix, digest in {"source_": source, **digests}.items():
        if digest:
            values |= {f"{prefix}sha256": digest, f"{prefix}integrity": integrity_of(digest)}
    return values


def integrity_of(sha256: str) -> str:
    """A hash as Bazel's `integrity` and Nix's `hash` want it."""
    return f"sha256-{base64.b64encode(bytes.fromhex(sha256)).decode()}"


def names_in_command(words: Iterable[str]) -> list[str]:
    """The names that `fill_command` would look up, each once."""
    matches = (match for word in words for match in PLACEHOLDER.finditer(word))
    return list(dict.fromkeys(match[1] for match in matches if not _is_programs_own(match)))


def fill_command(
    words: Sequence[str], values: Mapping[str, str], *, title: str, session: Session
) -> list[str]:
    """Fill the values into a user's command, and warn of each `{word}` that is left.

    Such a word is no error, since it may be the program's own syntax.
    """
    unknown: dict[str, None] = {}

    def filled(match: re.Match[str]) -> str:
        if _is_programs_own(match):
            return match[0]
        if match[1] not in values:
            unknown[match[1]] = None
        return values.get(match[1], match[0])

    command = [PLACEHOLDER.sub(filled, word) for word in words]
    for name in unknown:
        why = "is not known at this pin" if name in VALUE_NAMES else "is not a value here"
        hint = "" if name in VALUE_NAMES else did_you_mean(name, values)
        session.warn(f"{title}: {{{name}}} {why}, so it is passed on as it is. {hint}".strip())
    return command


def _is_programs_own(match: re.Match[str]) -> bool:
    """Whether the braces are those of a shell's `${x}`, a template's `{{x}}` or a regex's `{2}`."""
    before, after = match.string[: match.start()], match.string[match.end() :]
    is_doubled = before.endswith("{") and after.startswith("}")
    return before.endswith("$") or is_doubled or match[1].isdigit()
