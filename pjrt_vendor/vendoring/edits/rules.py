"""The edits that come before patches: `[[rewrite]]`, then `syntax`."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from pjrt_vendor.core.errors import ConfigError, VendorError, did_you_mean
from pjrt_vendor.project.config import Config
from pjrt_vendor.upstream.closure import Groups, collect, merged
from pjrt_vendor.upstream.snapshot import Snapshot
from pjrt_vendor.vendoring.edits.rewrite import apply_rewrite


def apply_rules(
    config: Config, snapshot: Snapshot, pristine: Groups, moves: Mapping[str, str]
) -> dict[str, bytes]:
    files = merged(pristine)
    for rule in config.rewrites:
        if rule.file not in files:
            moved = rule.file in moves and f"It has moved to {moves[rule.file]}; write that."
            raise ConfigError(
                f"[[rewrite]] for {rule.file}: no such file is vendored",
                hint=moved or f"Use upstream's path. {did_you_mean(rule.file, files)}".strip(),
                code="no-match",
            )
        files[rule.file] = apply_rewrite(rule, files[rule.file])
    return files | _translated(config, snapshot, {p: files[p] for p in pristine.get("protos", ())})


def apply_rules_that_fit(
    config: Config, snapshot: Snapshot, pristine: Groups, moves: Mapping[str, str]
) -> dict[str, bytes]:
    """For the pin being left, which today's rules need not fit."""
    files = merged(pristine)
    old_paths = {new: old for old, new in moves.items()}
    for rule in config.rewrites:
        path = old_paths.get(rule.file, rule.file)
        with contextlib.suppress(VendorError, KeyError):
            files[path] = apply_rewrite(rule, files[path])
    with contextlib.suppress(VendorError):
        files |= _translated(config, snapshot, {p: files[p] for p in pristine.get("protos", ())})
    return files


def _translated(config: Config, snapshot: Snapshot, protos: dict[str, bytes]) -> dict[str, bytes]:
    if not (config.protos and config.protos.syntax and protos):
        return {}
    from pjrt_vendor.vendoring.edits.editions import to_proto3

    excluded = {}
    if config.protos.exclude:
        everything = replace(config.protos, files=tuple(protos), exclude=())
        imports = collect(snapshot, {"protos": everything})["protos"]
        excluded = {path: data for path, data in imports.items() if path not in protos}
    return to_proto3(protos, excluded)
