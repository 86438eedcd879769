"""The config as checked values, with one module for each group of tables.

Paths are relative to the project's folder, with forward slashes. The lock hashes only the fields
that differ from their default, so a new field needs a default, and a default must never change.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pjrt_vendor.project.config.bindings import Bindings, read_bindings
from pjrt_vendor.project.config.bumps import Bump, read_bump
from pjrt_vendor.project.config.commands import Validate, read_validate
from pjrt_vendor.project.config.files import FileSet, Rewrite, read_file_set, read_rewrite
from pjrt_vendor.project.config.plugins import Plugin, PluginSource, read_plugin
from pjrt_vendor.project.config.source import Releases, Source, read_releases, read_source
from pjrt_vendor.project.toml import Table

SECTIONS = (
    *("source", "headers", "protos", "patches", "rewrite"),
    *("bindings", "bump", "validate", "releases", "plugins"),
)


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


def read_config(top: Table) -> Config:
    top.allow(*SECTIONS)
    patches = top.table("patches")
    patches.allow("dir")
    return Config(
        source=read_source(top.table("source")),
        headers=read_file_set(top, "headers", "vendor/include"),
        protos=read_file_set(top, "protos", "vendor/proto", "syntax"),
        patches_dir=patches.path("dir") if patches.values else Config.patches_dir,
        rewrites=tuple(map(read_rewrite, top.tables("rewrite"))),
        bindings=tuple(read_bindings(table, top) for table in top.tables("bindings")),
        bumps=tuple(map(read_bump, top.tables("bump"))),
        validations=tuple(map(read_validate, top.tables("validate"))),
        releases=read_releases(top.table("releases")) if "releases" in top.values else None,
        plugins={
            name: read_plugin(name, table) for name, table in top.named_tables("plugins").items()
        },
    )
