"""What changes between two pins, and which lines of the project that concerns."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import get_args

from pjrt_vendor.compare.c import compare_headers
from pjrt_vendor.compare.change import Area, Change
from pjrt_vendor.compare.files import compare_files
from pjrt_vendor.compare.proto import compare_protos
from pjrt_vendor.compare.releases import compare_builds, compare_cuda
from pjrt_vendor.compare.uses import Use, find_uses
from pjrt_vendor.core.errors import VendorError
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.lock import Pin
from pjrt_vendor.project.project import Project
from pjrt_vendor.releases.catalog import Catalog
from pjrt_vendor.releases.release import Release
from pjrt_vendor.upstream.closure import Groups, merged
from pjrt_vendor.upstream.snapshot import Upstream
from pjrt_vendor.vendoring.build import cuda_release
from pjrt_vendor.vendoring.locked import locked_files
from pjrt_vendor.vendoring.vendor import Vendored


@dataclass(frozen=True)
class Comparison:
    #: Those that break come first.
    changes: Sequence[Change] = ()
    uses: Sequence[Use] = ()


def compare_with_lock(
    project: Project,
    upstream: Upstream,
    catalog: Catalog,
    session: Session,
    pin: Pin,
    vendored: Vendored,
) -> Comparison:
    old, config = project.lock, project.config
    held = {
        plugin.backend
        for plugin in config.plugins.values()
        if all(source.release for source in plugin.sources)
    }
    changes = release_changes(
        project,
        catalog,
        session,
        (old.release, pin.release),
        (old.cuda_release or old.release, cuda_release(config, pin.release)),
        held,
    )
    if old.commit not in (None, pin.commit):
        changes += source_changes(
            session, locked_files(project.lock, upstream), vendored.pristine, vendored.moves
        )
    return finish(project, changes)


def release_changes(
    project: Project,
    catalog: Catalog,
    session: Session,
    tags: tuple[str | None, str | None],
    cuda_tags: tuple[str | None, str | None],
    held: Collection[str] = (),
) -> list[Change]:
    """`cuda_tags` differ from `tags`, and `held` has its backend, for a plugin held back."""
    changes: list[Change] = []
    if pair := _releases(catalog, *tags):
        changes += compare_builds(*pair, skip=held)
    if pair := _releases(catalog, *cuda_tags):
        changes += compare_cuda(*pair)
        changes += _symbol_changes(project, session, pair[0].cuda, pair[1].cuda)
    return changes


def source_changes(
    session: Session, old: Groups, new: Groups, moves: Mapping[str, str]
) -> list[Change]:
    changes = compare_files(merged(old), merged(new), moves)
    # Headers are parsed while protoc runs.
    with ThreadPoolExecutor() as threads:
        results = {
            group: threads.submit(compare, old[group], new[group])
            for group, compare in (("protos", compare_protos), ("headers", compare_headers))
            if old.get(group) and new.get(group)
        }
    for group, result in results.items():
        with _or_warn(session, group):
            changes += result.result()
    return changes


def finish(project: Project, changes: list[Change], *, in_project: bool = True) -> Comparison:
    areas = get_args(Area)
    changes = sorted(changes, key=lambda change: (not change.breaks, areas.index(change.area)))
    return Comparison(changes, find_uses(project, changes) if in_project else ())


def _releases(catalog: Catalog, old: str | None, new: str | None) -> tuple[Release, Release] | None:
    if not old or not new or old == new:
        return None
    before, after = catalog.find(old), catalog.find(new)
    return (before, after) if before and after else None


def _symbol_changes(
    project: Project, session: Session, old: str | None, new: str | None
) -> Iterator[Change]:
    for settings in project.config.bindings:
        if settings.kind == "cuda" and not settings.version and old and new and old != new:
            from pjrt_vendor.bindings.cuda import changes

            with _or_warn(session, "CUDA symbols"):
                yield from changes(settings, old, new, session)


@contextmanager
def _or_warn(session: Session, what: str) -> Iterator[None]:
    """Turn a failure into a warning: a gap in the report is no reason to stop an upgrade."""
    try:
        yield
    except VendorError as error:
        session.warn(f"the report leaves out the {what}: {error.message}")
