"""Name this machine's processor, for a plugin that used an instruction that it does not have."""

import platform
import re
import sys
from pathlib import Path

from pjrt_vendor.diagnose.host.system import output_of

#: The instruction sets that plugins are commonly built for, with what Linux calls their features.
_LEVELS: dict[str, dict[str, tuple[str, ...]]] = {
    "x86_64": {
        "x86-64-v3": ("avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "movbe"),
        "x86-64-v4": ("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"),
    },
    "aarch64": {"armv8.2-a": ("atomics", "asimdrdm", "dcpop")},
}


def describe_processor() -> str:
    path = Path("/proc/cpuinfo")
    if path.exists():
        return describe_cpuinfo(path.read_text(errors="replace"), platform.machine())
    is_mac = sys.platform == "darwin"
    name = output_of("/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string") if is_mac else None
    return f"this processor is {name or platform.processor() or platform.machine()}"


def describe_cpuinfo(cpuinfo: str, machine: str) -> str:
    fields = dict(re.findall(r"(?m)^(model name|flags|Features)\s*: (.*)", cpuinfo))
    text = f"this processor is {fields.get('model name', machine)}"
    features = fields.get("flags", fields.get("Features", "")).split()
    for level, needed in _LEVELS.get(machine, {}).items():
        if features and (missing := [name for name in needed if name not in features]):
            return f"{text}; of {level} it lacks {', '.join(missing)}"
    return text
