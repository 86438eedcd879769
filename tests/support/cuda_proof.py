"""Have g++ describe a generated CUDA header and NVIDIA's own, to compare the two.

The same program is compiled against each. It is written from the generated header's text, with no
help from the product's parser.
"""

import re
import subprocess

from tests.support import material

#: The wheels that NVIDIA's headers need in order to compile.
WHEELS = {
    "12.8.1": {
        "nvidia-cuda-runtime-cu12": "12.8.90",
        "nvidia-cublas-cu12": "12.8.4.1",
        "nvidia-cusolver-cu12": "11.7.3.90",
        "nvidia-cusparse-cu12": "12.5.8.93",
        "nvidia-cuda-nvcc-cu12": "12.8.93",
        "nvidia-cuda-cccl-cu12": "12.8.90",
    },
    "13.0.2": {
        "nvidia-cuda-runtime": "13.0.96",
        "nvidia-cublas": "13.1.0.3",
        "nvidia-cusolver": "12.0.4.66",
        "nvidia-cusparse": "12.6.3.3",
        "nvidia-cuda-crt": "13.0.88",
        "nvidia-cuda-cccl": "13.0.85",
    },
}
_HEADERS = (
    *("cuda.h", "cuda_runtime_api.h", "cublas_v2.h", "cublasLt.h", "cublasXt.h"),
    *("cusolverDn.h", "cusolverSp.h", "cusolverRf.h", "cusolverMg.h"),
)
_PROGRAM = r"""
#include <cstdio>
#include <cstring>
#include <type_traits>
#include <typeinfo>
#define TEXT(x) #x
#define EXPANDED(x) TEXT(x)
#ifdef GENERATED
#include "generated.h"
#define FUNCTION(f, pointer) printf("function %s %s %s\n", #f, f##_SYMBOL, typeid(f##_fn).name());
#else
#include "nvidia.h"
#define FUNCTION(f, pointer) printf("function %s %s %s\n", #f, EXPANDED(f), typeid(pointer).name());
#endif
#define TYPEDEF(t) printf("typedef %s %s\n", #t, typeid(t*).name());
#define SIZE(n, t) printf("size %s %zu %zu\n", n, sizeof(t), alignof(t));
#define VALUE(v) printf("value %s %lld\n", #v, (long long)(v));
// C++ puts a struct that is declared inside another in that one's scope, and C does not.
template <class T> const char* kind() {
  using Item = std::remove_all_extents_t<T>;
  return std::is_class_v<Item> || std::is_union_v<Item> ? "record" : typeid(T).name();
}
#define FIELD(n, t, f) printf("field %s.%s %zu %zu %s\n", n, #f, offsetof(t, f), \
  sizeof(((t*)0)->f), kind<decltype(((t*)0)->f)>());
#define BITS(n, t, f) { t s; memset(&s, 0, sizeof s); s.f = ~s.f; printf("bits %s.%s", n, #f); \
  for (size_t i = 0; i < sizeof s; i++) printf(" %x", ((unsigned char*)&s)[i]); puts(""); }
int main() {
"""


def nvidia_files(cuda):
    """A folder with NVIDIA's headers in `include`, and the runtime library in `lib`."""

    def unpack(folder):
        for name, version in WHEELS[cuda].items():
            with material.open_wheel(name, version) as wheel:
                for member in wheel.namelist():
                    found = re.search(r"/(include/.*[^/]|lib/libcudart\.so\.\d+)$", member)
                    if found and ("cccl" not in name or "/include/nv/" in member):
                        (folder / found[1]).parent.mkdir(parents=True, exist_ok=True)
                        (folder / found[1]).write_bytes(wheel.read(member))

    return material.once(f"cuda-headers-{cuda}-1", unpack)


def describe_both(generated, cuda, folder, compiler):
    """What g++ says of the generated header, and what it says of the same names in NVIDIA's."""
    (folder / "generated.h").write_text(generated)
    (folder / "nvidia.h").write_text("".join(f"#include <{name}>\n" for name in _HEADERS))
    include = nvidia_files(cuda) / "include"
    # C++ gets a second version of a few cuBLAS functions, so there a cast must pick the first.
    overloaded = re.findall(r"static inline \w+\s+(\w+)", (include / "cublas_api.h").read_text())
    statements = "\n".join(_statements(generated, overloaded))
    (folder / "describe.cc").write_text(f"{_PROGRAM}{statements}\n}}\n")

    def describe(*flags):
        # -Werror=switch refuses an enum that has lost a value.
        command = [
            compiler,
            "-std=c++17",
            "-Werror=switch",
            *flags,
            "describe.cc",
            "-o",
            "describe",
        ]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[:4000]
        return subprocess.check_output([folder / "describe"], text=True).splitlines()

    return describe("-DGENERATED"), describe(f"-I{include}", "-Wno-deprecated-declarations")


def _statements(text, overloaded):
    for typedef, name in re.findall(r"(?m)^(typedef [^;{]*\(\*(\w+)_fn\)[^;]*;)", text):
        if name in overloaded:
            yield f"{{ {typedef} FUNCTION({name}, static_cast<{name}_fn>(&{name})) }}"
        else:
            yield f"FUNCTION({name}, &{name})"
    for name, value in re.findall(r'(?m)^#define (\w+) (?!"|LIB)(.*)', text):
        is_type = value.isidentifier() and f" {value};" in text
        yield f"TYPEDEF({name})" if is_type else f"VALUE({name})"
    for line in re.findall(r"(?m)^typedef ([^{\n]*);", text):
        name = (re.search(r"\(\*(\w+)\)", line) or re.search(r"(\w+)(\[\d+\])*$", line))[1]
        if not name.endswith("_fn"):
            yield f"TYPEDEF({name})"
    blocks = re.findall(r"(?ms)^(?:typedef )?(struct|union|enum) (\w*) ?\{\n(.*?)^\} ?(\w*);", text)
    spellings = {
        tag: f"decltype((({outer}*)0)->{field})"
        for _, outer, body, _ in blocks
        for tag, field in re.findall(r"(?m)^  struct (\w+) (\w+);", body)
    }
    for keyword, tag, body, alias in blocks:
        name = tag or alias
        type_ = spellings.get(name, name)
        yield f'SIZE("{name}", {type_})'
        yield from _enum(type_, body) if keyword == "enum" else _fields(name, type_, body)


def _enum(type_, body):
    values = re.findall(r"(\w+) = (-?\d+)", body)
    yield from (f"VALUE({name})" for name, _ in values)
    cases = " ".join(f"case {name}:" for name in {number: name for name, number in values}.values())
    yield f"switch ({type_}()) {{ {cases} break; }}"


def _fields(name, type_, body):
    path = []
    # Backwards, since an inner union's name comes after its fields.
    for line in reversed(body.splitlines()):
        found = re.search(r"\(\*(\w+)\)|(\w+)((?:\[\d+\])*)( : \d+)?;", line)
        if found:
            field = "".join(path) + (found[1] or found[2])
            yield f'{"BITS" if found[4] else "FIELD"}("{name}", {type_}, {field})'
        if line.lstrip().startswith("}"):
            path.append(f"{found[2]}{'[0]' * bool(found[3])}." if found else "")
        elif line.endswith("{"):
            path.pop()
