"""Whether a release has the platforms and GPUs that the config asks for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pjrt_vendor.core.errors import FindingError
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.config.plugins import Plugin
from pjrt_vendor.project.project import Project
from pjrt_vendor.releases.catalog import Catalog
from pjrt_vendor.releases.release import Release


@dataclass(frozen=True)
class Shortfall:
    plugin: str
    release: str
    lacks: str
    #: False when ZML's repository does not say.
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
        if (source := plugin.source_for(platform or "")).from_release
        for shortfall in _lacking(plugin, platform, catalog.get(source.release or tag))
    ]
    return list(dict.fromkeys(found))


def first_that_meets(project: Project, catalog: Catalog, tags: Iterable[str]) -> str | None:
    return next((tag for tag in tags if not _any_certain(shortfalls(project, catalog, tag))), None)


def enforce(
    project: Project, catalog: Catalog, session: Session, tag: str, *, ignore: bool
) -> None:
    found = shortfalls(project, catalog, tag)
    unmet = [] if ignore else [shortfall for shortfall in found if shortfall.certain]
    for shortfall in found:
        if shortfall not in unmet:
            session.warn(str(shortfall))
    if unmet:
        raise FindingError(
            "\n".join(map(str, unmet)),
            hint=_ways_forward(project, catalog, unmet),
            code="requirement",
        )


def _lacking(plugin: Plugin, platform: str | None, release: Release) -> Iterator[Shortfall]:
    built = (release.platforms or {}).get(plugin.backend, ())
    if platform not in built if platform else not built:
        lacks = f"the {plugin.backend} plugin" + (f" for {platform}" if platform else "")
        # Metal's assets appear in no build matrix, so their absence from one proves nothing.
        is_recorded = release.platforms is not None and (plugin.backend != "metal" or bool(built))
        yield Shortfall(plugin.name, release.tag, lacks, certain=is_recorded)
    for capability in plugin.compute_capabilities:
        if not (runs := release.supports_gpu(capability)):
            lacks = f"compute capability {capability}"
            yield Shortfall(plugin.name, release.tag, lacks, certain=runs is not None)


def _ways_forward(project: Project, catalog: Catalog, unmet: list[Shortfall]) -> str:
    tags = catalog.in_order_of_choice(project.releases.channel)
    best = next((tag for tag in tags if not shortfalls(project, catalog, tag)), None)
    lines = [
        f"The newest release that meets every requirement is {best}."
        if best
        else "No one release meets every requirement."
    ]
    for name in dict.fromkeys(shortfall.plugin for shortfall in unmet):
        plugin = project.config.plugins[name]
        platforms = plugin.platforms or (None,)
        for tag in tags:
            if not any(any(_lacking(plugin, p, catalog.get(tag))) for p in platforms):
                lines.append(
                    f'To hold back only {name}, set release = "{tag}" in [plugins.{name}].'
                )
                break
    return "\n".join([*lines, "To go on anyway, add --ignore-requirements."])


def _any_certain(found: list[Shortfall]) -> bool:
    return any(shortfall.certain for shortfall in found)
