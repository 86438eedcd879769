"""The tables of the config, as checked values. `project.config` reads them.

Paths are relative to the project's folder, with forward slashes. The lock hashes only the fields
that differ from their default, so a new field needs a default, and a default must never change.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Source:
    url: str = "https://github.com/openxla/xla"
    license: str | None = None


@dataclass(frozen=True)
class FileSet:
    """`[headers]` or `[protos]`."""

    into: str
    files: tuple[str, ...]
    exclude: tuple[str, ...] = ()
    flatten: bool = False
    syntax: str | None = None


@dataclass(frozen=True)
class Rewrite:
    file: str
    pattern: str
    replace: str
    count: int | None = None


@dataclass(frozen=True)
class Bindings:
    kind: str
    into: str
    package: str | None = None
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    per_file_args: tuple[str, ...] = ()
    protoc: str = "protoc"
    symbols: tuple[str, ...] = ()
    version: str | None = None


@dataclass(frozen=True)
class Bump:
    file: str
    pattern: str
    value: str


@dataclass(frozen=True)
class Validate:
    command: tuple[str, ...]


@dataclass(frozen=True)
class Releases:
    url: str = "https://github.com/zml/pjrt-artifacts"
    download_url: str = "https://github.com/zml/pjrt-artifacts/releases/download/{release}/{asset}"
    channel: str = "numbered"
    api_url: str | None = None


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


@dataclass(frozen=True)
class Config:
    source: Source = field(default_factory=Source)
    headers: FileSet | None = None
    protos: FileSet | None = None
    patches_dir: str = "patches"
    rewrites: tuple[Rewrite, ...] = ()
    bindings: tuple[Bindings, ...] = ()
    bumps: tuple[Bump, ...] = ()
    validations: tuple[Validate, ...] = ()
    #: None when the config has no `[releases]`.
    releases: Releases | None = None
    plugins: Mapping[str, Plugin] = field(default_factory=dict)

    @property
    def file_sets(self) -> dict[str, FileSet]:
        tables = {"headers": self.headers, "protos": self.protos}
        return {name: table for name, table in tables.items() if table}

    @property
    def cuda_sources(self) -> list[PluginSource]:
        plugins = (plugin for plugin in self.plugins.values() if plugin.backend == "cuda")
        return [source for plugin in plugins for source in plugin.sources]

    @property
    def tracks_releases(self) -> bool:
        return self.releases is not None or any(
            source.from_release for plugin in self.plugins.values() for source in plugin.sources
        )

    @property
    def needs_pin(self) -> bool:
        """False for a project that has only plugins from wheels, URLs and paths."""
        return bool(self.file_sets or self.source.license or self.bumps or self.tracks_releases)
