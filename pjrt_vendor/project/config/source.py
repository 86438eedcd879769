"""`[source]` and `[releases]`: the repositories that a project follows."""

from dataclasses import dataclass, field, replace

from pjrt_vendor.core.github_urls import repository_name
from pjrt_vendor.project.toml import Table

CHANNELS = ("numbered", "manual", "nightly")
#: The keys that only one `kind` of releases has.
_KIND_KEYS = {
    "zml": ("channel", "fork_url"),
    "jax": (),
    "git": ("tags", "commit_file", "commit_pattern"),
}
_ZML_URL = "https://github.com/zml/pjrt-artifacts"
_ZML_FORK_URL = "https://github.com/zml/xla"
_JAX_URL = "https://github.com/jax-ml/jax"
_DOWNLOADS = "/releases/download/{release}/{asset}"


@dataclass(frozen=True)
class Source:
    url: str = "https://github.com/openxla/xla"
    license: str | None = None
    #: The branch that `--latest` follows in place of releases.
    branch: str | None = None
    #: What must differ at the branch's tip for `--latest` to move: `files`, `api` or `always`.
    when: str = "files"
    archive_url: str | None = None


@dataclass(frozen=True)
class Releases:
    """As the config has it. `Project.releases` adds the defaults that depend on other keys."""

    kind: str = "zml"
    url: str = _ZML_URL
    download_url: str = _ZML_URL + _DOWNLOADS
    #: Tells a `download_url` that spells out its default from none. The lock hashes both alike.
    has_download_url: bool = field(default=False, compare=False)
    channel: str = "numbered"
    api_url: str | None = None
    fork_url: str | None = None
    tags: str = "*"
    commit_file: str | None = None
    commit_pattern: str | None = None

    @property
    def repository(self) -> str:
        """`url`, or the default of this `kind`."""
        return _JAX_URL if self.kind == "jax" and self.url == _ZML_URL else self.url

    def read_from(self, url: str) -> "Releases":
        """The settings in effect when tags come from `url`, which may be a mirror or a clone.

        `download_url` is empty when there is nowhere to download plugins from.
        """
        downloads, fork = self.download_url if self.has_download_url else "", self.fork_url
        if self.kind == "zml":
            # These URLs go into files that the whole team shares, so a mirror has no say.
            downloads = downloads or (github_page(self.url) or _ZML_URL) + _DOWNLOADS
            fork = fork or (_ZML_FORK_URL if github_page(url) else None)
        return replace(self, url=url, download_url=downloads, fork_url=fork)


def read_source(table: Table) -> Source:
    table.allow("url", "license", "branch", "when", "archive_url")
    branch, when = table.word("branch"), table.choice("when", ("files", "api", "always"))
    if when and not branch:
        raise table.error("when", "has no effect without `branch`", 'Add branch = "main".')
    return Source(
        url=table.word("url") or Source.url,
        license=table.path("license") if "license" in table.values else None,
        branch=branch,
        when=when or Source.when,
        archive_url=table.word("archive_url"),
    )


def read_releases(table: Table) -> Releases:
    kind_of_key = {key: kind for kind, keys in _KIND_KEYS.items() for key in keys}
    table.allow("kind", "url", "download_url", "api_url", *kind_of_key)
    kind = table.choice("kind", _KIND_KEYS) or Releases.kind
    for key in table.values:
        if kind_of_key.get(key, kind) != kind:
            hint = "Remove it, or change `kind`."
            raise table.error(key, f'has no meaning with kind = "{kind}"', hint)
    if kind == "git" and not table.word("url"):
        raise table.error("url", "is missing", "Name the repository whose tags to follow.")
    download_url = table.word("download_url")
    if kind != "zml" and "{asset}" in (download_url or ""):
        hint = "Spell out the file's name, such as pjrt_{backend}_{os}_{arch}.tar.gz."
        raise table.error("download_url", f'cannot use {{asset}} with kind = "{kind}"', hint)
    return Releases(
        kind=kind,
        url=table.word("url") or Releases.url,
        download_url=download_url or Releases.download_url,
        has_download_url=bool(download_url),
        channel=table.choice("channel", CHANNELS) or Releases.channel,
        api_url=table.word("api_url"),
        fork_url=table.word("fork_url"),
        tags=table.word("tags") or Releases.tags,
        commit_file=table.path("commit_file") if kind == "git" else None,
        commit_pattern=_commit_pattern(table) if "commit_pattern" in table.values else None,
    )


def _commit_pattern(table: Table) -> str:
    pattern = table.pattern("commit_pattern")
    if pattern.groups != 1:
        hint = """Put one pair of parentheses around the commit: 'XLA_COMMIT = "(\\w+)"'."""
        raise table.error("commit_pattern", f"must have one group, not {pattern.groups}", hint)
    return pattern.pattern


def github_page(url: str) -> str | None:
    """The web address of a repository on GitHub, from any of git's spellings of it."""
    name = repository_name(url)
    return name and f"https://github.com/{name}"
