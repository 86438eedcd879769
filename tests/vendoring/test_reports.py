"""`releases`, `diff`, and the report of `upgrade`."""

from pjrt_vendor.cli.markdown import code
from tests.vendoring.world import API, CUDA_13, OPTIONS, SECOND, proto

OLD_LAYOUT = {
    "openxla/commits.env": None,
    ".github/workflows/_build.yaml": None,
    "openxla/bazelrc/upstream/.bazelrc": None,
}


def releases(workspace, *flags):
    rows = workspace.run("releases", *flags, "--json").json["releases"]
    return {row["release"]: row for row in rows}


def test_releases_lists_filters_and_marks(world, workspace):
    world.vendor_first()
    rows = releases(workspace)
    assert [(r["release"], r["commit"], r["api_version"], r["cuda"]) for r in rows.values()] == [
        ("v2.0.0", world.second, "0.2", "13.0.2"),
        ("v1.0.0", world.first, "0.1", "12.8.1"),
    ]
    assert "\n* v1.0.0 " in workspace.run("releases", "--offline").out
    assert list(releases(workspace, "--compute-capability", "sm_61")) == ["v1.0.0"]
    assert list(releases(workspace, "--compute-capability", "8.6")) == ["v2.0.0", "v1.0.0"]
    assert len(releases(workspace, "--platform", "MacOS-aarch64")) == 2
    assert not releases(workspace, "--platform", "darwin-arm64", "--backend", "cuda")


def test_releases_reads_older_layouts_and_guesses_nothing(world, workspace):
    workflow = f"""
env:
  ROCM_XLA_COMMIT: ${{{{ inputs.rocm || '{"b" * 40}' }}}}
  XLA_COMMIT: ${{{{ inputs.xla_commit || '{world.first}' }}}} # not {"c" * 40}
jobs:
  build:
    strategy:
      matrix:
        pjrt:
          - {{target: metal, platform: macos-arm64}}
          # - {{target: cpu, platform: darwin-amd64}}
"""
    bazelrc = (
        "build:cuda --repo_env HERMETIC_CUDA_COMPUTE_CAPABILITIES=8.9\n"
        'build:cuda_clang --repo_env=HERMETIC_CUDA_COMPUTE_CAPABILITIES="sm_60"\n'
    )
    files = {".github/workflows/build.yaml": workflow, "openxla/bazelrc/cuda.bazelrc": bazelrc}
    world.zml.commit(OLD_LAYOUT | files, "v0.3.0")
    bzl = {"third_party/openxla/xla.bzl": f'OPENXLA_COMMIT = "{"a" * 40}"\n'}
    world.zml.commit(dict.fromkeys(files) | bzl, "v.0.2.0")
    world.zml.commit({**dict.fromkeys(bzl), ".github/workflows/build.yaml": "{"}, "v0.1.0")
    rows = releases(workspace)
    facts = ("commit", "api_version", "compute_capabilities", "platforms", "backend_commits")
    assert [[rows[tag][fact] for fact in facts] for tag in list(rows)[2:]] == [
        [world.first, "0.1", ["8.9"], {"metal": ["darwin-arm64"]}, {"rocm": "b" * 40}],
        ["a" * 40, None, None, None, {}],
        [None, None, None, None, {}],
    ]
    assert workspace.run("releases").out.split("v0.1.0")[1].split()[:5] == ["unknown"] * 5
    assert "does not say" in workspace.error("upgrade", "--release", "v0.1.0", code=2)["message"]


def test_diff_leads_with_what_breaks_and_points_to_uses(world, workspace):
    world.zml.release("v3.0.0", world.second, ["cpu/linux-amd64", "cuda/linux-amd64"], **CUDA_13)
    world.vendor_first()
    workspace.write("src/use.cc", "Options options;\noptions.set_gone(1);\nint foregone;\n")
    workspace.write("src/other.cc", "// All is gone.\n")
    result = workspace.run("diff", "v1.0.0", "v3.0.0", "--json").json
    assert [(c["name"], c["breaks"]) for c in result["changes"] if c["breaks"]] == [
        ("CUDA", ["gpu"]),
        ("driver floor", ["gpu"]),
        ("6.0", ["gpu"]),
        ("6.1", ["gpu"]),
        ("cpu darwin-arm64", ["platform"]),
        ("PJRT_Thing", ["abi"]),
        ("xla.Options.gone", ["source", "json", "wire"]),
        ("xla/ffi/api/old.h", ["source"]),
    ]
    assert [(use["path"], use["line"]) for use in result["uses"]] == [("src/use.cc", 2)]
    shown = workspace.run("diff", "v1.0.0", "v3.0.0").out
    assert shown.splitlines()[2].split(None, 1) == [
        "gpu",
        "CUDA 12.8.1 to 13.0.2; driver floor 525 to 580",
    ]
    assert "src/use.cc:2" in shown
    assert "PJRT_Thing.second" not in shown
    assert "PJRT_Thing.second" in workspace.run("diff", "v1.0.0", "v3.0.0", "-v").out

    before = workspace.snapshot()
    planned = workspace.run("upgrade", "--latest", "--dry-run", "--json").json
    assert workspace.snapshot() == before
    assert planned["changes"] == result["changes"]
    assert workspace.run("upgrade", "--latest", "--json").json == planned


def test_diff_outside_a_project_follows_a_moved_root(world, workspace):
    (workspace.root / "pjrt-vendor.toml").unlink()
    workspace.env["PJRT_VENDOR_SOURCE_URL"] = world.xla.url
    workspace.env["PJRT_VENDOR_RELEASES_URL"] = world.zml.url
    world.xla.commit({OPTIONS: None, "xla/compile_options.proto": SECOND[OPTIONS]})
    changes = workspace.run("diff", "v2.0.0", "main", "--json").json["changes"]
    assert [(c["name"], c["detail"]) for c in changes] == [
        (OPTIONS, "moved to xla/compile_options.proto")
    ]
    assert workspace.run("diff", "main", "main", "--json").json["changes"] == []


def test_unreadable_header_leaves_a_gap_but_does_not_stop_an_upgrade(world, workspace):
    world.vendor_first()
    commit = world.xla.commit({API: SECOND[API].replace("int second;", "int second third;")})
    assert "the report leaves out the headers" in workspace.run("upgrade", "--commit", commit).err
    assert workspace.lock["source"]["commit"] == commit


def test_markdown_report_fits_a_pull_request(world, workspace, tmp_path):
    many = "".join(f"message Message{'Long' * 10}{n} {{ int32 a = 1; }}\n" for n in range(1500))
    workspace.run("upgrade", "--commit", world.xla.commit({OPTIONS: proto(many)}))
    workspace.write("use.py", f"Message{'Long' * 10}0(`a` | @team <img>)\n")
    world.save_edit(API, "Constant_9 ", "Mine ")
    workspace.run("upgrade", "--latest", "--report", tmp_path / "report.md")
    report = (tmp_path / "report.md").read_text()
    assert 30_000 < len(report) < 65_536
    assert "more; `--json` has them all" in report
    assert "(`a` \\| @team <img>) `` |" in report
    assert "| `applied` | `patches/xla-pjrt-c-pjrt_c_api.h.patch` |" in report


def test_code_spans_cannot_be_left():
    assert code("a\n\n`` b") == "``` a `` b ```"
