"""`[plugins.NAME]`: the plugins, and where each comes from."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from pjrt_vendor.core.platforms import parse_platform
from pjrt_vendor.cuda.gpu import parse_capability
from pjrt_vendor.project.toml import Table

_ORIGINS = ("release", "wheel", "url", "path")


@dataclass(frozen=True)
class PluginSource:
    """At most one of the first four is set. None of them means the project's own release."""

    release: str | None = None
    wheel: str | None = None
    url: str | None = None
    path: str | None = None
    #: The plugin's file name, or a glob, for an archive in which that is not obvious.
    library: str | None = None

    @property
    def from_release(self) -> bool:
        return not (self.wheel or self.url or self.path)


@dataclass(frozen=True)
class Plugin:
    name: str
    backend: str
    #: Empty means whichever platform is asked for.
    platforms: tuple[str, ...] = ()
    compute_capabilities: tuple[str, ...] = ()
    source: PluginSource = field(default_factory=PluginSource)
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
    table.allow("backend", "platforms", "compute_capabilities", "platform", "library", *_ORIGINS)
    backend = (table.word("backend") or name).lower()
    # Both become parts of paths, URLs and variable names.
    for key, word in (("", name), ("backend", backend)):
        if not re.fullmatch(r"\w[\w.-]*", word, re.ASCII):
            raise table.error(key, "must be made of letters, digits, `_`, `-` and `.`")
    overrides = {}
    for spelling, override in table.named_tables("platform").items():
        override.allow("library", *_ORIGINS)
        overrides[table.convert("platform", spelling, parse_platform)] = _plugin_source(override)
    platforms = [table.convert("platforms", p, parse_platform) for p in table.strings("platforms")]
    return Plugin(
        name=name,
        backend=backend,
        platforms=tuple(dict.fromkeys([*platforms, *overrides])) if platforms else (),
        compute_capabilities=tuple(
            table.convert("compute_capabilities", str(capability), parse_capability)
            for capability in table.optional("compute_capabilities", list) or ()
        ),
        source=_plugin_source(table),
        platform_sources=overrides,
    )


def _plugin_source(table: Table) -> PluginSource:
    given = [key for key in _ORIGINS if table.word(key)]
    if len(given) > 1:
        raise table.error(given[1], f"cannot stand beside {given[0]}", "Keep one of them.")
    return PluginSource(**{key: table.word(key) for key in (*_ORIGINS, "library")})
