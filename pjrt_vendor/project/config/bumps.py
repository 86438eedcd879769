"""`[[bump]]`: values in the user's own files that follow the pin."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pjrt_vendor.core.errors import did_you_mean
from pjrt_vendor.core.placeholders import names_in
from pjrt_vendor.core.platforms import parse_platform
from pjrt_vendor.project.config.plugins import Plugin
from pjrt_vendor.project.config.values import read_one_group
from pjrt_vendor.project.toml import Table
from pjrt_vendor.project.values import VALUE_NAMES, parse_plugin_value


@dataclass(frozen=True)
class Bump:
    #: Paths or globs. One alone is a string, as the hashes in existing locks have it.
    file: str | tuple[str, ...]
    pattern: str
    value: str

    @property
    def entries(self) -> tuple[str, ...]:
        return (self.file,) if isinstance(self.file, str) else self.file

    @property
    def title(self) -> str:
        return f"[[bump]] for {', '.join(self.entries)}"


def read_bump(table: Table, own_values: Collection[str], plugins: Mapping[str, Plugin]) -> Bump:
    table.allow("file", "pattern", "value")
    pattern, value = read_one_group(table, "the text to replace"), table.required("value", str)
    known = (*VALUE_NAMES, *own_values)
    for name in names_in([value]):
        if name.startswith("plugins."):
            value = value.replace(f"{{{name}}}", f"{{{_plugin_value(table, name, plugins)}}}")
        elif name not in known:
            raise table.error("value", f"has an unknown {{{name}}}", did_you_mean(name, known))
    if isinstance(table.values.get("file"), list):
        files = tuple(table.path("file", path) for path in table.some_strings("file"))
    else:
        files = (table.path("file"),)
    return Bump(files if len(files) > 1 else files[0], pattern, value)


def _plugin_value(table: Table, name: str, plugins: Mapping[str, Plugin]) -> str:
    """Check a plugin's value against the config, and give it the platform's usual spelling."""
    problem = f"has an unknown {{{name}}}"
    if not (value := parse_plugin_value(name)):
        hint = "Write {plugins.NAME.release}, or {plugins.NAME.PLATFORM.url} or its .sha256 or "
        raise table.error("value", problem, f"{hint}.integrity.")
    if value.plugin not in plugins:
        hint = f"The config has no [plugins.{value.plugin}]. {did_you_mean(value.plugin, plugins)}"
        raise table.error("value", problem, hint.strip())
    if not value.platform:
        return name
    platform = table.convert("value", value.platform, parse_platform)
    if platform not in (plugins[value.plugin].platforms or [platform]):
        hint = f"Add {platform} to `platforms` in [plugins.{value.plugin}]."
        raise table.error("value", problem, hint)
    return value._replace(platform=platform).name
