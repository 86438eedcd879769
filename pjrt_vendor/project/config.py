"""Check the config once, into `core.settings`."""

import re

from pjrt_vendor.bindings import KINDS
from pjrt_vendor.core import settings
from pjrt_vendor.core.errors import did_you_mean
from pjrt_vendor.core.gpu import parse_capability
from pjrt_vendor.core.platforms import parse_platform
from pjrt_vendor.core.release import CHANNELS
from pjrt_vendor.project.toml import Table
from pjrt_vendor.transform.bump import VALUE_NAMES

SECTIONS = (
    *("source", "headers", "protos", "patches", "rewrite"),
    *("bindings", "bump", "validate", "releases", "plugins"),
)
_ORIGINS = ("release", "wheel", "url", "path")


def read_config(top: Table) -> settings.Config:
    top.allow(*SECTIONS)
    patches = top.table("patches")
    patches.allow("dir")
    return settings.Config(
        source=_source(top.table("source")),
        headers=_file_set(top, "headers", "vendor/include"),
        protos=_file_set(top, "protos", "vendor/proto", "syntax"),
        patches_dir=patches.path("dir") if patches.values else settings.Config.patches_dir,
        rewrites=tuple(map(_rewrite, top.tables("rewrite"))),
        bindings=tuple(_bindings(table, top) for table in top.tables("bindings")),
        bumps=tuple(map(_bump, top.tables("bump"))),
        validations=tuple(map(_validate, top.tables("validate"))),
        releases=_releases(top.table("releases")) if "releases" in top.values else None,
        plugins={name: _plugin(name, table) for name, table in top.named_tables("plugins").items()},
    )


def _source(table: Table) -> settings.Source:
    table.allow("url", "license")
    return settings.Source(
        url=table.word("url") or settings.Source.url,
        license=table.path("license") if "license" in table.values else None,
    )


def _file_set(top: Table, name: str, into: str, *more_keys: str) -> settings.FileSet | None:
    if name not in top.values:
        return None
    table = top.table(name)
    table.allow("into", "files", "exclude", "flatten", *more_keys)
    return settings.FileSet(
        into=table.path("into") if "into" in table.values else into,
        files=tuple(table.path("files", path) for path in _some(table, "files")),
        exclude=tuple(table.path("exclude", path) for path in table.strings("exclude")),
        flatten=table.optional("flatten", bool) or False,
        syntax=table.choice("syntax", ["proto3"]),
    )


def _rewrite(table: Table) -> settings.Rewrite:
    table.allow("file", "pattern", "replace", "count")
    pattern, replace = _pattern(table), table.required("replace", str)
    try:
        pattern.sub(replace, "")
    except (re.error, IndexError) as error:
        raise table.error("replace", f"does not fit the pattern: {error}") from None
    count = table.optional("count", int)
    if count is not None and count < 1:
        raise table.error("count", "must be 1 or more")
    return settings.Rewrite(table.path("file"), pattern.pattern, replace, count)


def _bindings(table: Table, top: Table) -> settings.Bindings:
    table.required("kind", str)
    name = table.choice("kind", KINDS)
    if not name:
        raise table.error("kind", "is empty", did_you_mean("", KINDS))
    kind = KINDS[name]
    table.allow("kind", "into", *kind.required_keys, *kind.optional_keys)
    for key in kind.required_keys:
        _some(table, key)
    if kind.reads in (("headers",), ("protos",)) and kind.reads[0] not in top.values:
        raise table.error("kind", f"is {name}, which needs a [{kind.reads[0]}] table")
    package = table.word("package")
    if package and not all(part.isidentifier() for part in package.split(".")):
        raise table.error("package", f"must be a dotted Python name, not {package!r}")
    return settings.Bindings(
        kind=name,
        into=table.path("into"),
        package=package,
        command=table.strings("command"),
        args=table.strings("args"),
        per_file_args=table.strings("per_file_args"),
        protoc=table.word("protoc") or settings.Bindings.protoc,
        symbols=tuple(symbol.strip() for symbol in table.strings("symbols")),
        version=table.word("version"),
    )


def _bump(table: Table) -> settings.Bump:
    table.allow("file", "pattern", "value")
    pattern, value = _pattern(table), table.required("value", str)
    if pattern.groups != 1:
        raise table.error(
            "pattern",
            f"must have one group, not {pattern.groups}",
            "Put (...) around the text to replace, and write other groups as (?:...).",
        )
    for name in re.findall(r"\{(\w+)\}", value):
        if name not in VALUE_NAMES:
            raise table.error(
                "value", f"has an unknown {{{name}}}", did_you_mean(name, VALUE_NAMES)
            )
    return settings.Bump(table.path("file"), pattern.pattern, value)


def _validate(table: Table) -> settings.Validate:
    table.allow("command")
    return settings.Validate(_some(table, "command"))


def _releases(table: Table) -> settings.Releases:
    table.allow("url", "download_url", "channel", "api_url")
    return settings.Releases(
        url=table.word("url") or settings.Releases.url,
        download_url=table.word("download_url") or settings.Releases.download_url,
        channel=table.choice("channel", CHANNELS) or settings.Releases.channel,
        api_url=table.word("api_url"),
    )


def _plugin(name: str, table: Table) -> settings.Plugin:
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
    return settings.Plugin(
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


def _plugin_source(table: Table) -> settings.PluginSource:
    given = [key for key in _ORIGINS if table.word(key)]
    if len(given) > 1:
        raise table.error(given[1], f"cannot stand beside {given[0]}", "Keep one of them.")
    return settings.PluginSource(**{key: table.word(key) for key in (*_ORIGINS, "library")})


def _pattern(table: Table) -> re.Pattern[str]:
    try:
        return re.compile(table.required("pattern", str))
    except re.error as error:
        raise table.error("pattern", f"is not a regular expression: {error}") from None


def _some(table: Table, key: str) -> tuple[str, ...]:
    if not (values := table.strings(key)):
        raise table.error(key, "is missing or empty", f"Add it to {table.file}, as a list.")
    return values
