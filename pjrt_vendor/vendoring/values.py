"""Work out the values that a command uses."""

from collections.abc import Iterable
from dataclasses import replace

from pjrt_vendor.core.placeholders import names_in
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.lock import Pin
from pjrt_vendor.project.project import Project
from pjrt_vendor.project.values import VALUE_NAMES
from pjrt_vendor.releases.catalog import Catalog
from pjrt_vendor.upstream.snapshot import Upstream
from pjrt_vendor.vendoring.build import pinned_lock
from pjrt_vendor.vendoring.named_files import read_values


def values_for(
    words: Iterable[str],
    project: Project,
    upstream: Upstream,
    catalog: Catalog,
    session: Session,
    pin: Pin,
) -> dict[str, str]:
    """The values at `pin` for a command with these words. It costs nothing if they use none."""
    if not {*VALUE_NAMES, *project.config.values}.intersection(names_in(words)):
        return {}
    values = read_values(project.config, upstream.at(pin.commit)) if pin.commit else {}
    lock = pinned_lock(project, upstream, catalog, pin)
    return replace(lock, values=values, plugins={}).template_values
