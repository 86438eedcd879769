"""Whether a release has the platforms and GPUs that the config asks for."""

from collections.abc import Iterator
from dataclasses import dataclass

from pjrt_vendor.core.errors import FindingError
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.config import Config
from pjrt_vendor.project.config.plugins import Plugin, PluginSource
from pjrt_vendor.project.project import Project
from pjrt_vendor.project.tags import version_of
from pjrt_vendor.releases.catalog import Catalog
from pjrt_vendor.releases.plugins import release_of, wheel_of
from pjrt_vendor.releases.release import Release


@dataclass(frozen=True)
class Shortfall:
    plugin: str
    release: str
    lacks: str
    #: False when the release does not say.
    certain: bool = True

    def __str__(self) -> str:
        verb = "lacks" if self.certain else "may lack"
        return f"{self.release} {verb} {self.lacks}, which [plugins.{self.plugin}] requires"


def shortfalls(project: Project, catalog: Catalog, tag: str) -> list[Shortfall]:
    """What the project would miss with `tag` as its release."""
    found = [
        shortfall
        for plugin in project.config.plugins.values()
        for platform in plugin.platforms or [None]
        if (
            release := _release_for(project.config, catalog, plugin.source_for(platform or ""), tag)
        )
        for shortfall in _missing(catalog, plugin, platform, release)
    ]
    return list(dict.fromkeys(found))


def best_release(project: Project, catalog: Catalog, session: Session, tags: list[str]) -> str:
    """The first that meets the requirements, or else the first, for `enforce` to explain."""
    passed_over: dict[str, list[str]] = {}
    for tag in tags:
        unmet = [each.lacks for each in shortfalls(project, catalog, tag) if each.certain]
        if not unmet:
            for reason, skipped in passed_over.items():
                session.warn(f"passed over {', '.join(skipped)} for lack of {reason}")
            return tag
        passed_over.setdefault(" and ".join(unmet), []).append(tag)
    return tags[0]


def enforce(
    project: Project, catalog: Catalog, session: Session, tag: str, *, ignore: bool
) -> None:
    """Stop if `tag` is known to miss a requirement, and warn if it may."""
    found = shortfalls(project, catalog, tag)
    unmet = [] if ignore else [shortfall for shortfall in found if shortfall.certain]
    for shortfall in found:
        if shortfall not in unmet:
            session.warn(str(shortfall))
    if unmet:
        hint = _ways_forward(project, catalog, unmet)
        raise FindingError("\n".join(map(str, unmet)), hint=hint, code="requirement")


def _release_for(
    config: Config, catalog: Catalog, source: PluginSource, tag: str
) -> Release | None:
    """What one plugin is built like while the project is at `tag`. None for another maker's."""
    own_tag, wheel = release_of(config, source, tag), wheel_of(config, source)
    if own_tag and wheel:  # A wheel's version need not have a tag.
        return (catalog.find(own_tag) or Release(own_tag)).as_wheel(wheel)
    return catalog.get(own_tag) if own_tag else None


def _missing(
    catalog: Catalog, plugin: Plugin, platform: str | None, release: Release
) -> Iterator[Shortfall]:
    is_built = release.has_plugin(plugin.backend, platform)
    if catalog.provider.lists_plugins and not is_built:
        lacks = f"the {plugin.backend} plugin" + (f" for {platform}" if platform else "")
        yield Shortfall(plugin.name, release.tag, lacks, certain=is_built is not None)
    for capability in plugin.compute_capabilities:
        if not (runs := release.supports_gpu(capability)):
            lacks = f"compute capability {capability}"
            yield Shortfall(plugin.name, release.tag, lacks, certain=runs is not None)


def _ways_forward(project: Project, catalog: Catalog, unmet: list[Shortfall]) -> str:
    tags = catalog.in_order_of_choice()
    best = next((tag for tag in tags if not shortfalls(project, catalog, tag)), None)
    lines = [
        f"The newest release that meets every requirement is {best}."
        if best
        else "No one release meets every requirement."
    ]
    for name in dict.fromkeys(shortfall.plugin for shortfall in unmet):
        plugin = project.config.plugins[name]
        wheel, platforms = wheel_of(project.config, plugin.source), plugin.platforms or (None,)
        for tag in tags:
            release = catalog.get(tag).as_wheel(wheel)
            if not any(any(_missing(catalog, plugin, each, release)) for each in platforms):
                key = f'wheel = "{wheel}=={version_of(tag)}"' if wheel else f'release = "{tag}"'
                lines.append(f"To hold back only {name}, set {key} in [plugins.{name}].")
                break
    return "\n".join([*lines, "To go on anyway, add --ignore-requirements."])
