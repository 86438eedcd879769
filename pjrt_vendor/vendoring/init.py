"""`init`: write a new project's files, and replace none."""

from importlib import resources
from pathlib import Path

from pjrt_vendor.ci import scaffold
from pjrt_vendor.core.encoding import normalize
from pjrt_vendor.core.errors import UsageError
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.project import CONFIG_NAME, find_config
from pjrt_vendor.project.writer import exclusive, write_files
from pjrt_vendor.vendoring.adopt import adopt_tree
from pjrt_vendor.vendoring.outcome import Outcome


def init(
    session: Session, *, adopt: bool, revision: str | None, tag: str | None, ci: bool, skill: bool
) -> tuple[list[str], Outcome | None]:
    """The paths that were written, and what was adopted."""
    here = Path.cwd()
    found = find_config(here)
    # Plain `init` below another project starts a second one. The options add to the one found.
    config = (
        found if found and (found.parent == here or adopt or ci or skill) else here / CONFIG_NAME
    )
    root = config.parent
    extras = (scaffold.ci_files(root) if ci else {}) | (scaffold.skill_files(root) if skill else {})
    if ci and not scaffold.own_requirement(root):
        session.warn(
            "the workflows need to know where pip gets pjrt-vendor: set the repository variable "
            "PJRT_VENDOR_REQUIREMENT, like git+https://HOST/OWNER/pjrt-vendor@COMMIT"
        )
    adopted, writes = None, dict[str, bytes | None]()
    with exclusive(root, session):
        if adopt:
            adopted, writes = adopt_tree(session, config, revision, tag)
        elif not config.exists():
            writes[CONFIG_NAME] = (
                resources.files("pjrt_vendor") / "project/config/template.toml"
            ).read_bytes()
        elif not extras:
            raise UsageError(
                f"{config.name} already configures pjrt-vendor in this folder",
                hint="Edit it, then run `pjrt-vendor upgrade --latest` or `pjrt-vendor sync`.",
                code="exists",
            )
        write_files(root, writes)
    return [*writes, *_add_to_repository(session, scaffold.repository_root(root), extras)], adopted


def _add_to_repository(session: Session, top: Path, files: dict[str, bytes]) -> list[str]:
    if not files:
        return []
    with exclusive(top, session):
        new = {path: data for path, data in files.items() if not (top / path).exists()}
        for path in sorted(files.keys() - new.keys()):
            if normalize((top / path).read_bytes()) != files[path]:
                session.warn(f"kept your {path}; delete it and run this again for the new one")
        write_files(top, new)
    return list(new)
