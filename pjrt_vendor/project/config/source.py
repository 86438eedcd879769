"""`[source]` and `[releases]`: the repositories that a project follows."""

from dataclasses import dataclass

from pjrt_vendor.project.toml import Table

CHANNELS = ("numbered", "manual", "nightly")


@dataclass(frozen=True)
class Source:
    url: str = "https://github.com/openxla/xla"
    license: str | None = None


@dataclass(frozen=True)
class Releases:
    url: str = "https://github.com/zml/pjrt-artifacts"
    download_url: str = "https://github.com/zml/pjrt-artifacts/releases/download/{release}/{asset}"
    channel: str = "numbered"
    api_url: str | None = None


def read_source(table: Table) -> Source:
    table.allow("url", "license")
    return Source(
        url=table.word("url") or Source.url,
        license=table.path("license") if "license" in table.values else None,
    )


def read_releases(table: Table) -> Releases:
    table.allow("url", "download_url", "channel", "api_url")
    return Releases(
        url=table.word("url") or Releases.url,
        download_url=table.word("download_url") or Releases.download_url,
        channel=table.choice("channel", CHANNELS) or Releases.channel,
        api_url=table.word("api_url"),
    )
