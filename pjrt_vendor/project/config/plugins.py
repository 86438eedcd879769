"""`[plugins.NAME]`: the plugins, and where each comes from."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from pjrt_vendor.core.platforms import parse_platform
from pjrt_vendor.cuda.gpu import parse_capability
from pjrt_vendor.project.toml import Table


# The lock hashes these by field name, so each kind's own field is named like its key.
@dataclass(frozen=True, kw_only=True)
class _Source:
    #: The plugin's file name, or a glob, for an archive in which that is not obvious.
    library: str | None = None
    #: The XLA commit, perhaps shortened, that the user says it was built from. Not for a release.
    commit: str | None = None


@dataclass(frozen=True)
class ReleaseSource(_Source):
    #: The release that the plugin is held at. None follows the project's pin.
    release: str | None = None


@dataclass(frozen=True)
class WheelSource(_Source):
    wheel: str


@dataclass(frozen=True)
class UrlSource(_Source):
    url: str


@dataclass(frozen=True)
class PathSource(_Source):
    path: str


PluginSource = ReleaseSource | WheelSource | UrlSource | PathSource
_KINDS: dict[str, Callable[..., PluginSource]] = {
    "release": ReleaseSource,
    "wheel": WheelSource,
    "url": UrlSource,
    "path": PathSource,
}
_SOURCE_KEYS = (*_KINDS, "library", "commit")


@dataclass(frozen=True)
class Plugin:
    name: str
    backend: str
    #: Empty means whichever platform is asked for.
    platforms: tuple[str, ...] = ()
    compute_capabilities: tuple[str, ...] = ()
    source: PluginSource = field(default_factory=ReleaseSource)
    platform_sources: Mapping[str, PluginSource] = field(default_factory=dict)

    def source_for(self, platform: str) -> PluginSource:
        return self.platform_sources.get(platform, self.source)

    @property
    def sources(self) -> list[PluginSource]:
        """Every source that some platform uses."""
        if self.platforms:
            return [self.source_for(platform) for platform in self.platforms]
        return [self.source, *self.platform_sources.values()]


def read_plugin(name: str, table: Table) -> Plugin:
    table.allow("backend", "platforms", "compute_capabilities", "platform", *_SOURCE_KEYS)
    backend = (table.word("backend") or name).lower()
    # Both become parts of paths, URLs and variable names.
    for key, word in (("", name), ("backend", backend)):
        if not re.fullmatch(r"\w[\w.-]*", word, re.ASCII):
            raise table.error(key, "must be made of letters, digits, `_`, `-` and `.`")
    source, overrides = _plugin_source(table, ReleaseSource()), {}
    for spelling, override in table.named_tables("platform").items():
        override.allow(*_SOURCE_KEYS)
        platform = table.convert("platform", spelling, parse_platform)
        overrides[platform] = _plugin_source(override, source)
    platforms = [table.convert("platforms", p, parse_platform) for p in table.strings("platforms")]
    return Plugin(
        name=name,
        backend=backend,
        platforms=tuple(dict.fromkeys([*platforms, *overrides])) if platforms else (),
        compute_capabilities=tuple(
            table.convert("compute_capabilities", str(capability), parse_capability)
            for capability in table.optional("compute_capabilities", list) or ()
        ),
        source=source,
        platform_sources=overrides,
    )


def _plugin_source(table: Table, inherited: PluginSource) -> PluginSource:
    """The source that a table names, or else `inherited`, with the table's other keys."""
    given = [key for key in _KINDS if table.word(key)]
    if len(given) > 1:
        raise table.error(given[1], f"cannot stand beside {given[0]}", "Keep one of them.")
    source = _KINDS[given[0]](table.word(given[0])) if given else inherited
    commit = table.word("commit")
    if commit and isinstance(source, ReleaseSource):
        hint = "A release states its own commit. Remove the key."
        raise table.error("commit", "goes only with `wheel`, `url` or `path`", hint)
    if commit and not re.fullmatch("[0-9a-fA-F]{7,40}", commit):
        raise table.error("commit", f"must be 7 to 40 hexadecimal digits, not {commit!r}")
    return replace(
        source,
        library=table.word("library") or source.library,
        commit=commit.lower() if commit else source.commit,
    )
