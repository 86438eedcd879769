"""`init`: write a new project's files, and replace none."""

from importlib import resources
from pathlib import Path

from pjrt_vendor.core.errors import UsageError
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.project import CONFIG_NAME, find_config
from pjrt_vendor.project.writer import exclusive, write_files
from pjrt_vendor.vendoring.adopt import adopt_tree
from pjrt_vendor.vendoring.outcome import Outcome


def config_to_start(folder: Path, *, extend: bool) -> Path:
    """The config that `init` works on. Unless it is to `extend` one above, that in `folder`."""
    found = find_config(folder)
    return found if found and (extend or found.parent == folder) else folder / CONFIG_NAME


def start_project(config: Path, session: Session, *, may_exist: bool) -> list[str]:
    """Write a short, commented config. Gives the paths that were written."""
    with exclusive(config.parent, session):
        if not config.exists():
            template = resources.files("pjrt_vendor.project.config") / "template.toml"
            write_files(config.parent, {CONFIG_NAME: template.read_bytes()})
            return [CONFIG_NAME]
    if may_exist:
        return []
    raise UsageError(
        f"{config.name} already configures pjrt-vendor in this folder",
        hint="Edit it, then run `pjrt-vendor upgrade --latest` or `pjrt-vendor sync`.",
        code="exists",
    )


def adopt_project(
    config: Path, session: Session, revision: str | None, tag: str | None
) -> tuple[list[str], Outcome]:
    """Take over files that were vendored by hand. Gives the paths that were written too."""
    with exclusive(config.parent, session):
        adopted, writes = adopt_tree(session, config, revision, tag)
        write_files(config.parent, writes)
    return list(writes), adopted
