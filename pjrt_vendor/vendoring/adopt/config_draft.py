"""A config that adoption fills in, keeping whatever the user wrote in it."""

from pathlib import Path
from typing import Any

import tomlkit

from pjrt_vendor.core.session import Session
from pjrt_vendor.project import toml
from pjrt_vendor.project.config import Config, read_config
from pjrt_vendor.project.config.files import FileSet
from pjrt_vendor.project.project import CONFIG_NAME, config_table

_NEW = "# What this project wants from XLA. What it has is in pjrt-vendor.lock.\n"


class ConfigDraft:
    def __init__(self, path: Path) -> None:
        self._name = path.name
        self._original = toml.read_text(path) if path.exists() else None
        self._uses_crlf = path.exists() and b"\r\n" in path.read_bytes()
        self._given = config_table(self._original or "", path.name)
        self._document: Any = tomlkit.parse(self._original or _NEW)

    def folder(self, group: str) -> str | None:
        table = self._given.table(group)
        return table.path("into") if "into" in table.values else None

    def paths(self, group: str, key: str) -> list[str]:
        table = self._given.table(group)
        return [table.path(key, path) for path in table.strings(key)]

    def without_file_sets(self) -> Config:
        """Enough to reach upstream, from a config whose file sets may name only a folder."""
        needed = {
            k: v for k, v in self._given.values.items() if k in ("source", "releases", "plugins")
        }
        return read_config(toml.Table(needed, self._name))

    def set_files(self, group: str, file_set: FileSet) -> None:
        if group not in self._top:
            self._top[group] = {}  # A dict suits an inline table too.
        table = self._top[group]
        if self.folder(group) != file_set.into:
            table["into"] = file_set.into
        for key, paths in (("files", file_set.files), ("exclude", file_set.exclude)):
            if list(paths) != table.get(key, []):
                table[key] = tomlkit.item(list(paths)).multiline(True)
        if file_set.flatten != table.get("flatten", False):
            table["flatten"] = file_set.flatten

    def drop(self, group: str, session: Session) -> None:
        if self._top.pop(group, None) is not None:
            session.warn(f"removed [{group}] from {self._name}: found none of XLA's {group} there")

    def track_releases(self) -> None:
        if not self.without_file_sets().tracks_releases:
            self._top["releases"] = {"channel": "numbered"}

    def config(self) -> Config:
        return read_config(config_table(self._document.as_string(), self._name))

    def writes(self) -> dict[str, bytes | None]:
        text: str = self._document.as_string()
        if text == self._original:
            return {}
        return {self._name: (text.replace("\n", "\r\n") if self._uses_crlf else text).encode()}

    @property
    def _top(self) -> Any:
        if self._name == CONFIG_NAME:
            return self._document
        return self._document["tool"]["pjrt-vendor"]
