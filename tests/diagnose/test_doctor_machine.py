"""What the doctor says before loading. NVIDIA's libraries and nvidia-smi are stand-ins."""

import os
import tarfile
from pathlib import Path

import pytest

from pjrt_vendor.diagnose.binary import Binary
from pjrt_vendor.diagnose.doctor.machine import check_machine
from pjrt_vendor.diagnose.host.system import System
from tests.support import material
from tests.support import tiny_plugins as tiny
from tests.support.tiny_plugins import checks_of, needs_linux_x86

LINUX = Binary("ELF", ("linux-amd64",), (), True, glibc="2.27")
MAC = Binary("Mach-O", ("darwin-arm64",), (), True, macos="14.0")


@pytest.mark.parametrize(
    ("binary", "system", "diagnosis"),
    [
        (
            LINUX,
            System("linux-amd64", "/lib/ld-musl-x86_64.so.1"),
            "glibc 2.27, and this system has musl",
        ),
        (LINUX, System("linux-arm64"), "built for linux-amd64, and this machine is linux-arm64"),
        (MAC, System("darwin-amd64", macos="15.1", rosetta=True), "under Rosetta"),
        (MAC, System("darwin-arm64", macos="13.6.1"), "needs macOS 14.0, and this is 13.6.1"),
        (MAC, System("darwin-arm64", macos="14"), None),
    ],
)
def test_other_systems(binary, system, diagnosis):
    checks = check_machine(Path("p"), binary, system, {}, None)
    failures = [check.detail for check in checks if check.status == "fail"]
    assert [diagnosis in detail for detail in failures] == ([True] if diagnosis else [])


@needs_linux_x86
@pytest.mark.parametrize(
    ("name", "version"), [("libm.so.6", "GLIBC_2.99"), ("libstdc++.so.6", "GLIBCXX_3.4.99")]
)
def test_a_system_that_is_too_old_is_named_before_loading(workspace, tmp_path, name, version):
    script = workspace.write("versions", f"{version} {{ global: novel; }};")
    future = tiny.library(
        tmp_path / "a/b" / name, "void novel() {}", f"-Wl,--version-script={script}"
    )
    path = tiny.plugin(workspace.root / "p.so", "novel()", future)
    checks = checks_of(workspace, path, code=1)
    family = version.split("_")[0]
    assert checks["system"]["detail"].startswith(f"needs {version}, and /")
    assert f"{name} has {family}_" in checks["system"]["detail"]
    assert checks["load"]["status"] == "skip"


@needs_linux_x86
def test_a_library_that_a_sibling_needs_is_missing_until_it_is_beside_it(workspace, tmp_path):
    deep = tiny.library(tmp_path / "elsewhere/libdeep.so.1")
    sibling = tiny.library(workspace.root / "p/lib/libsibling.so", "int x;", deep)
    path = tiny.plugin(workspace.root / "p/p.so", "", sibling)
    assert checks_of(workspace, path, code=1)["libraries"]["detail"] == "missing libdeep.so.1"
    workspace.write("p/libdeep.so.1", "cut short")
    assert (
        "p/libdeep.so.1: file too short"
        in checks_of(workspace, path, code=1)["libraries"]["detail"]
    )
    workspace.write("p/libdeep.so.1", deep.read_bytes())
    checks = checks_of(workspace, path)
    assert "pjrt-vendor env" in checks["libraries"]["detail"]
    assert checks["load"]["status"] == "ok"


@needs_linux_x86
def test_intels_plugin_is_fetched_and_its_missing_libraries_listed(workspace):
    requirement = "intel-extension-for-openxla==0.7.0"
    workspace.configure(f'[plugins.xpu]\nwheel = "{requirement}"')
    links = str(material.wheel(requirement).parent)
    checks = checks_of(workspace, "xpu", code=1, env={"PIP_FIND_LINKS": links})
    missing = checks["libraries"]["detail"].removeprefix("missing ").split(", ")
    assert {"libsycl.so.8", "libccl.so.1", "libmkl_core.so.2"} <= set(missing)
    assert "sycl_onednn.so" not in missing
    assert "oneAPI" in checks["libraries"]["hint"]


@pytest.mark.parametrize(
    ("cuda", "option", "value", "status"),
    [
        ("12", "--compute-capability", "6.1", "ok"),
        ("13", "--compute-capability", "6.1", "fail"),
        ("13", "--compute-capability", "sm_130", "ok"),
        ("12", "--driver", "550.54.15", "ok"),
        ("13", "--driver", "550.54.15", "fail"),
        ("13", "--driver", "580", "ok"),
    ],
)
def test_another_machine_is_judged_from_the_real_binary_alone(
    workspace, cuda, option, value, status
):
    path = next(tiny.unpacked(f"jax-cuda{cuda}-pjrt==0.9.2").rglob("*.so"))
    checks = checks_of(workspace, path, option, value, code=int(status == "fail"))
    asked = "driver" if option == "--driver" else "gpu"
    assert {name: check["status"] for name, check in checks.items()} == {
        "file": "ok",
        asked: status,
    }


@needs_linux_x86
def test_another_machine_may_have_another_platform(workspace):
    tiny.cuda_plugin(workspace.root / "p.so")
    workspace.configure('[plugins.cuda]\npath = "p.so"\nplatforms = ["linux-arm64"]')
    assert checks_of(workspace, "--compute-capability", "8.6")["gpu"]["status"] == "ok"
    assert "no plugin for linux-amd64" in workspace.error("doctor", code=2)["message"]

    # With no `platforms`, the lock says which there are.
    tiny.cuda_plugin(workspace.root / "linux-arm64.so")
    workspace.configure('[plugins.cuda]\npath = "{platform}.so"')
    workspace.run("fetch-artifacts", "--platform", "linux-arm64")
    assert checks_of(workspace, "--compute-capability", "8.6")["gpu"]["status"] == "ok"


def with_gpus(workspace, *lines):
    listing = "".join(f"echo '{line}'\n" for line in lines)
    workspace.write("bin/nvidia-smi", f"#!/bin/sh\n{listing}").chmod(0o755)
    workspace.env["PATH"] = f"{workspace.root / 'bin'}{os.pathsep}{os.environ['PATH']}"


@needs_linux_x86
@pytest.mark.parametrize(
    ("lines", "gpu", "driver"),
    [
        (["8.6, 580.65.06"], "ok", "ok"),
        (["7.5, 580.65.06"], "fail", "ok"),
        (["7.5, 580.65.06", "12.0, 580.65.06"], "warn", "ok"),
        (["6.1, 470.256.02"], "ok", "fail"),
    ],
)
def test_this_machines_gpus(workspace, lines, gpu, driver):
    with_gpus(workspace, *lines)
    path = tiny.cuda_plugin(workspace.root / "p.so")
    checks = checks_of(workspace, path, code=int("fail" in (gpu, driver)))
    assert (checks["gpu"]["status"], checks["driver"]["status"]) == (gpu, driver)


@needs_linux_x86
def test_a_missing_cuda_library_names_its_package(workspace, tmp_path):
    with_gpus(workspace, "No devices were found")
    runtime = tiny.library(tmp_path / "a/libcudart.so.99")
    checks = checks_of(workspace, tiny.cuda_plugin(workspace.root / "p.so", runtime), code=1)
    assert checks["libraries"]["detail"].startswith("missing libcudart.so.99, libcublas.so.99")
    assert "pip install nvidia-cuda-runtime nvidia-cublas" in checks["libraries"]["hint"]
    assert "pjrt-vendor cuda-requirements" in checks["libraries"]["hint"]
    assert "nvidia-smi names no GPU" in checks["gpu"]["detail"]


@needs_linux_x86
@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "PATH"])
def test_finds_nvidias_wheels_in_the_users_python(workspace, tmp_path, variable):
    with_gpus(workspace, "8.0, 580.65.06")
    venv = tmp_path / "my venv"
    cudnn = tiny.nvidia_wheels(tiny.empty_venv(venv))
    path = tiny.cuda_plugin(workspace.root / "p.so", cudnn)
    values = {"VIRTUAL_ENV": str(venv), "PATH": f"{venv / 'bin'}:{workspace.env['PATH']}"}
    checks = checks_of(workspace, path, env={"VIRTUAL_ENV": "", variable: values[variable]})
    assert (checks["libraries"]["status"], checks["load"]["status"]) == ("ok", "ok")
    assert checks["cudnn"]["detail"] == f"9.8.0, at {cudnn}"


@needs_linux_x86
def test_an_older_cudnn_on_the_path_is_named(workspace, standin, tmp_path):
    with_gpus(workspace, "8.0, 580.65.06")
    with tarfile.open(
        workspace.write("v1.0.0/pjrt-cuda_linux-amd64.tar.gz", b""), "w:gz"
    ) as archive:
        archive.add(tiny.cuda_plugin(tmp_path / "p.so"), "libpjrt_cuda.so")
    downloads = f"{workspace.root.as_uri()}/{{release}}/{{asset}}"
    workspace.configure(standin.config.replace(standin.download_url, downloads), "[plugins.cuda]")
    workspace.run("upgrade", "--release", "v1.0.0")
    old = tiny.cudnn_library(tmp_path / "old", 90100)
    workspace.env["LD_LIBRARY_PATH"] = str(old.parent)

    cudnn = checks_of(workspace, "cuda", code=1)["cudnn"]
    assert cudnn["detail"] == f"{old} is 9.1.0, and the plugin was built against 9.8.0"
    assert "nvidia-cudnn-cu12>=9.8.0" in cudnn["hint"]

    right = tiny.nvidia_wheels(tiny.empty_venv(tmp_path / "venv"))
    cudnn = checks_of(workspace, "cuda", env={"VIRTUAL_ENV": str(tmp_path / "venv")})["cudnn"]
    assert cudnn["status"] == "warn"
    assert cudnn["detail"] == f"{old} is 9.1.0, and hides 9.8.0 in {right.parent}"

    # A second plugin, held back, was not built against the pinned release's 9.14.
    held = '[plugins.held]\nbackend = "cuda"\nrelease = "v1.0.0"'
    workspace.configure(workspace.read("pjrt-vendor.toml"), held)
    workspace.run("upgrade", "--release", "v2.0.0")
    cudnn = checks_of(workspace, "held", env={"VIRTUAL_ENV": str(tmp_path / "venv")})["cudnn"]
    assert cudnn["detail"] == f"{old} is 9.1.0, and hides 9.8.0 in {right.parent}"
