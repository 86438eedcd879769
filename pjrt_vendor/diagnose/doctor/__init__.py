"""Find out whether a plugin will run on this machine, or on another's GPU, and if not, why."""

from collections.abc import Iterator
from dataclasses import dataclass

from pjrt_vendor.core.errors import FindingError
from pjrt_vendor.core.session import Session
from pjrt_vendor.diagnose.binary import Binary, read_plugin
from pjrt_vendor.diagnose.doctor.check import Check
from pjrt_vendor.diagnose.doctor.gpu import check_gpus, check_own_gpus
from pjrt_vendor.diagnose.doctor.machine import check_machine
from pjrt_vendor.diagnose.doctor.running import Program, check_report
from pjrt_vendor.diagnose.host.libraries import search_variables
from pjrt_vendor.diagnose.host.nvidia import Gpus
from pjrt_vendor.diagnose.host.system import this_system
from pjrt_vendor.diagnose.probe import probe
from pjrt_vendor.diagnose.probe_job import probe_job
from pjrt_vendor.diagnose.target import Target, default_plugins, find_target
from pjrt_vendor.project.project import Project


@dataclass(frozen=True)
class Question:
    program: Program
    timeout: float
    #: Another machine's GPU and driver. With these, nothing about this machine is checked.
    elsewhere: Gpus | None = None


def doctor(
    project: Project | None, plugin: str | None, question: Question, session: Session
) -> Iterator[tuple[str, list[Check]]]:
    """The checks of `plugin`, or of each plugin in the config, by its name."""
    anywhere = question.elsewhere is not None
    for name in [plugin] if plugin else default_plugins(project, any_platform=anywhere):
        target = find_target(project, name, session, any_platform=anywhere)
        session.detail(f"checking {target.path}")
        yield target.name, list(_examine(project, target, question))


def _examine(project: Project | None, target: Target, question: Question) -> Iterator[Check]:
    try:
        binary = read_plugin(target.path)
    except FindingError as error:
        yield Check("file", "fail", error.message, error.hint)
        return
    yield Check("file", "ok", f"a PJRT plugin for {', '.join(binary.platforms)}")
    if question.elsewhere is None:
        yield from _examine_here(project, target, binary, question)
    elif binary.uses_cuda:
        yield from check_gpus(binary, question.elsewhere)
    else:
        yield Check("gpu", "skip", "the plugin does not use an NVIDIA GPU")


def _examine_here(
    project: Project | None, target: Target, binary: Binary, question: Question
) -> Iterator[Check]:
    system = this_system()
    variables = search_variables(target.path, binary)
    checks = list(check_machine(target.path, binary, system, variables, target.cudnn))
    yield from checks
    if binary.uses_cuda and system.platform in binary.platforms:
        yield from check_own_gpus(binary, target.path)
    if any(check.status == "fail" for check in checks):
        yield Check("load", "skip", "not tried, because of the failure above")
        return
    job = probe_job(project, target.path, question.program.code, question.program.arguments)
    yield from check_report(probe(target.path, job, variables, question.timeout), question.program)
