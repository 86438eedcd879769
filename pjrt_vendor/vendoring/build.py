"""From the vendored files to all that a project holds: bindings, bumps, plugins and the lock."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from pjrt_vendor.artifacts.locking import lock_plugins
from pjrt_vendor.bindings import Inputs
from pjrt_vendor.core.errors import ConfigError
from pjrt_vendor.core.hashing import sha256
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.config import Config
from pjrt_vendor.project.fingerprint import section_hashes
from pjrt_vendor.project.lock import LOCK_NAME, Lock, LockedFile, Pin
from pjrt_vendor.project.project import Project
from pjrt_vendor.project.writer import STATE_DIR
from pjrt_vendor.releases.catalog import Catalog
from pjrt_vendor.upstream.snapshot import Upstream
from pjrt_vendor.vendoring.edits.bump import apply_bump, wanted_text
from pjrt_vendor.vendoring.edits.patching import Patched
from pjrt_vendor.vendoring.generate import generate
from pjrt_vendor.vendoring.vendor import Vendored, destination


@dataclass(frozen=True)
class Build:
    """Every mapping goes from a path in the project to its content."""

    lock: Lock
    #: Vendored and generated.
    owned: Mapping[str, bytes]
    bumped: Mapping[str, bytes]
    patched: Patched


def build(
    project: Project,
    upstream: Upstream,
    catalog: Catalog,
    session: Session,
    pin: Pin,
    vendored: Vendored,
    *,
    afresh: bool = False,
) -> Build:
    config, patched = project.config, vendored.patched
    lock = pinned_lock(project, upstream, catalog, pin)
    bumped = _bump(project, lock)
    inputs = Inputs(
        project.root, vendored.group("headers"), vendored.group("protos"), lock.cuda.get("cuda")
    )
    generated = [
        generate(project, settings, inputs, session, afresh=afresh) for settings in config.bindings
    ]
    placed = [
        (destination(config, group, path), LockedFile(group, path, sha256(patched.files[path])))
        for group, files in vendored.pristine.items()
        for path in files
    ]
    _refuse_overlaps(
        [(path, file.upstream) for path, file in placed]
        + [(path, f"the {entry.kind} bindings") for entry, files in generated for path in files]
        + [(path, "a [[bump]]") for path in bumped]
        + [(path, "a patch") for path in patched.patch_files]
    )
    lock = replace(
        lock,
        patches={path: sha256(data) for path, data in patched.patch_files.items()},
        files=dict(placed),
        bindings=tuple(entry for entry, _ in generated),
        plugins=lock_plugins(replace(project, lock=lock), session),
    )
    owned = {path: patched.files[file.upstream] for path, file in placed}
    owned |= {path: data for _, files in generated for path, data in files.items()}
    # Bumped again, in case the user has saved one of those files since the generators began.
    return Build(lock, owned, _bump(project, lock), patched)


def pinned_lock(project: Project, upstream: Upstream, catalog: Catalog, pin: Pin) -> Lock:
    """The project's lock with the facts of `pin`, and the old files and plugins."""
    config, old = project.config, project.lock
    sections, tag = section_hashes(config), cuda_release(config, pin.release)
    cuda = old.cuda if tag else {}
    is_same = tag == (old.cuda_release or old.release)
    if tag and not (is_same and (cuda or sections.get("plugins") == old.config.get("plugins"))):
        release = catalog.get(tag)
        cuda = {"cuda": release.cuda, **release.cuda_libraries} if release.cuda else {}
    return replace(
        old,
        commit=pin.commit,
        api_version=upstream.at(pin.commit).api_version() if pin.commit else None,
        release=pin.release,
        cuda_release=None if tag == pin.release else tag,
        cuda=cuda,
        config=sections,
    )


def cuda_release(config: Config, pinned: str | None) -> str | None:
    """The release that the cuda plugin comes from, or None if it is another maker's."""
    sources = config.cuda_sources
    tags = [source.release or pinned for source in sources if source.from_release]
    return pinned if pinned in tags or not sources else next(iter(tags), None)


def _bump(project: Project, lock: Lock) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for bump in project.config.bumps:
        data = files[bump.file] if bump.file in files else project.read(bump.file)
        files[bump.file] = apply_bump(bump, data, wanted_text(bump, lock.template_values))
    return files


def _refuse_overlaps(claims: Iterable[tuple[str, str]]) -> None:
    # Letter case is ignored, as macOS and Windows ignore it.
    owners = {LOCK_NAME: "the lock"}
    for path, owner in claims:
        key = path.casefold()
        if other := "pjrt-vendor's state" if key.split("/")[0] == STATE_DIR else owners.get(key):
            raise ConfigError(
                f"{path} would be written twice: for {other} and for {owner}",
                hint="Give them different places, turn `flatten` off, or exclude one.",
            )
        owners[key] = owner
