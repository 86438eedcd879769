"""The lock: exactly what a project has."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pjrt_vendor.core.errors import ConfigError, UsageError
from pjrt_vendor.core.paths import is_plain
from pjrt_vendor.project import toml
from pjrt_vendor.project.values import pin_values

LOCK_NAME = "pjrt-vendor.lock"
VERSION = 1
_PREAMBLE = "# Written by pjrt-vendor. Commit it; change it with `upgrade` and `sync`.\n"


@dataclass(frozen=True)
class Pin:
    commit: str | None
    release: str | None


@dataclass(frozen=True)
class LockedFile:
    #: `headers`, `protos`, `license` or `copy`.
    group: str
    upstream: str
    sha256: str
    #: The hashes of what the file's `filter` read and wrote.
    filter_input: str | None = None
    filter_output: str | None = None


@dataclass(frozen=True)
class LockedBindings:
    kind: str
    #: The hash of the settings and of all that the generator read.
    inputs: str
    generator: str
    versions: Mapping[str, str]
    files: Mapping[str, str]


@dataclass(frozen=True)
class LockedPlugin:
    #: What the config asked for: `release v17.0.0`, `wheel NAME==1.0`, `url URL` or `path PATH`.
    source: str
    #: The archive's file name.
    asset: str
    #: None until a digest or the first download gives it.
    sha256: str | None = None


@dataclass(frozen=True)
class Lock:
    commit: str | None = None
    api_version: str | None = None
    release: str | None = None
    #: The release that `cuda` comes from, when the cuda plugin is held back.
    cuda_release: str | None = None
    #: The cuda plugin's versions of `cuda`, `cudnn`, `nccl` and `nvshmem`.
    cuda: Mapping[str, str] = field(default_factory=dict)
    #: The values that come from upstream's files or from downloads, so that `check` is offline.
    values: Mapping[str, str] = field(default_factory=dict)
    config: Mapping[str, str] = field(default_factory=dict)
    patches: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, LockedFile] = field(default_factory=dict)
    bindings: tuple[LockedBindings, ...] = ()
    #: Plugin name, then platform.
    plugins: Mapping[str, Mapping[str, LockedPlugin]] = field(default_factory=dict)

    @property
    def pin(self) -> Pin:
        return Pin(self.commit, self.release)

    @property
    def template_values(self) -> dict[str, str]:
        """What `{release}` and its like stand for, in a `[[bump]]` or a plugin's URL."""
        return pin_values(self.commit, self.release, self.api_version, self.cuda) | {**self.values}

    @property
    def owned(self) -> dict[str, str]:
        """Every file that is the tool's to replace or delete, with its hash."""
        hashes = {path: file.sha256 for path, file in self.files.items()}
        for bindings in self.bindings:
            hashes.update(bindings.files)
        return hashes


def dump_lock(lock: Lock) -> bytes:
    import tomli_w

    values = dataclasses.asdict(lock)
    document = {
        "version": VERSION,
        "source": {"commit": values.pop("commit"), "api_version": values.pop("api_version")},
        "releases": {key: values.pop(key) for key in ("release", "cuda_release")},
        **values,
    }
    tidy = {key: _sorted(value) for key, value in document.items()}
    return (_PREAMBLE + tomli_w.dumps({k: v for k, v in tidy.items() if v})).encode()


def _sorted(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _sorted(value[key]) for key in sorted(value) if value[key]}
    return [_sorted(item) for item in value] if isinstance(value, tuple) else value


def read_lock(path: Path) -> Lock | None:
    try:
        return _read(toml.parse(toml.read_text(path), LOCK_NAME))
    except FileNotFoundError:
        return None
    except ConfigError as error:
        raise UsageError(
            error.message,
            hint=f"Restore it with `git checkout -- {LOCK_NAME}`. After a merge conflict, take "
            "one side whole and run `pjrt-vendor sync`.",
            code="lock",
        ) from None


def _read(top: toml.Table) -> Lock:
    version = top.required("version", int)
    if version > VERSION:
        raise UsageError(
            f"{LOCK_NAME} has version {version}, and this pjrt-vendor reads up to {VERSION}",
            hint="Install a newer pjrt-vendor.",
            code="lock",
        )
    source = top.table("source")
    lock = Lock(
        commit=_hex(source, "commit", 40) if "commit" in source.values else None,
        api_version=source.word("api_version"),
        release=top.table("releases").word("release"),
        cuda_release=top.table("releases").word("cuda_release"),
        cuda=top.string_map("cuda"),
        values=top.string_map("values"),
        config=top.string_map("config"),
        patches=top.string_map("patches"),
        files={path: _file(table) for path, table in top.named_tables("files").items()},
        bindings=tuple(map(_bindings, top.tables("bindings"))),
        plugins={
            name: {
                platform: _plugin(table)
                for platform, table in top.table("plugins").named_tables(name).items()
            }
            for name in top.table("plugins").values
        },
    )
    for path in (*lock.owned, *lock.patches, *(file.upstream for file in lock.files.values())):
        if not is_plain(path):
            raise top.error(repr(path), "is not a path inside the project")
    return lock


def _file(table: toml.Table) -> LockedFile:
    return LockedFile(
        group=table.required("group", str),
        upstream=table.required("upstream", str),
        sha256=_hex(table, "sha256", 64),
        filter_input=table.word("filter_input"),
        filter_output=table.word("filter_output"),
    )


def _bindings(table: toml.Table) -> LockedBindings:
    return LockedBindings(
        kind=table.required("kind", str),
        inputs=_hex(table, "inputs", 64),
        generator=table.required("generator", str),
        versions=table.string_map("versions"),
        files=table.string_map("files"),
    )


def _plugin(table: toml.Table) -> LockedPlugin:
    asset = table.required("asset", str)
    if "/" in asset or not is_plain(asset):
        raise table.error("asset", "is not a file name")
    digest = _hex(table, "sha256", 64) if "sha256" in table.values else None
    return LockedPlugin(table.required("source", str), asset, digest)


def _hex(table: toml.Table, key: str, digits: int) -> str:
    value = table.required(key, str).strip().lower()
    if not re.fullmatch(f"[0-9a-f]{{{digits}}}", value):
        raise table.error(key, f"must have {digits} hexadecimal digits")
    return value
