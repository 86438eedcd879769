"""C headers for tests: XLA's from a clone, and random ones."""

import re
import subprocess

from hypothesis import strategies as st

from tests.support.repos import git

#: The XLA commits of ZML's releases from v5.0.0 on, oldest first, and then the newest commit.
RELEASE_COMMITS = (
    *("cc075beb", "6789523d", "d0a7d3dd", "7167d711", "cb67f2f7", "6e48cbb8", "22ea002b"),
    *("6319f0d3", "b3fbfeeb", "9a77a882", "f238b487", "9caad7b3", "9e9a0fb1", "6874dd23", "main"),
)
API = "xla/pjrt/c/pjrt_c_api.h"
FFI = "xla/ffi/api/c_api.h"
USUAL = (
    API,
    FFI,
    "xla/pjrt/c/pjrt_c_api_ffi_extension.h",
    "xla/ffi/api/api.h",
    "xla/ffi/api/ffi.h",
)


def headers_at(clone, commit, paths=None):
    """These headers, or else all of those in the folders of the C interfaces."""
    if paths is None:
        folders = ("xla/pjrt/c", "xla/pjrt/extensions", "xla/ffi/api")
        listed = git(clone, "ls-tree", "-r", "--name-only", commit, *folders).decode().split()
        paths = [path for path in listed if path.endswith(".h")]
    return {path: git(clone, "cat-file", "blob", f"{commit}:{path}") for path in paths}


def values_from_gcc(gcc, folder, includes, expressions):
    """The value of each integer expression, after including files that are in `folder`."""
    lines = [f'#include "{path}"' for path in ("stddef.h", "stdint.h", "stdio.h", *includes)]
    calls = [f'printf("%lld\\n", (long long)({expression}));' for expression in expressions]
    (folder / "main.c").write_text("\n".join([*lines, "int main(void) {", *calls, "}"]))
    subprocess.run([gcc, "-w", "-I.", "main.c", "-o", "main"], cwd=folder, check=True)
    numbers = map(int, subprocess.check_output([folder / "main"]).split())
    return dict(zip(expressions, numbers, strict=True))


@st.composite
def structs(draw, exotic):
    """Structs s0, s1, ..., each of which may hold those before it. Fields are f0, f1, ..."""
    types = [
        "char",
        "short",
        "long unsigned int",
        "double",
        "uint8_t",
        "int32_t",
        "void*",
        "enum e",
    ]
    text, count = "enum e { A, B = -1 };\n", iter(range(10_000))

    def field(depth):
        name, type_ = f"f{next(count)}", draw(st.sampled_from(types))
        forms = [f"{type_} {name};", f"{type_} {name}[3][2];", f"int (*{name})({type_}, ...);"]
        if exotic:
            bits = draw(st.integers(1, 16))
            forms += [f"short b{name} : {bits};", f"int : {bits - 1};", f"_Alignas(16) int {name};"]
        if depth < 2 and draw(st.integers(0, 4)) == 0:
            label = draw(st.sampled_from(["", name]))
            return f"{draw(st.sampled_from(['struct', 'union']))} {body(depth + 1)} {label};"
        return draw(st.sampled_from(forms))

    def body(depth):
        fields = " ".join(field(depth) for _ in range(draw(st.integers(0, 4))))
        return f"{{ {fields} char f{next(count)}; }}"

    for n in range(draw(st.integers(1, 5))):
        text += f"typedef struct s{n} {body(0)} s{n};\n"
        types.append(f"s{n}")
    return text


@st.composite
def damaged(draw, text):
    """`text` with a few of its words and marks dropped, doubled or swapped for others."""
    tokens = re.findall(r"\w+|\s+|.", text)
    for _ in range(draw(st.integers(1, 4))):
        other = draw(st.sampled_from([*tokens, *[""] * 50, *"#\\\"'/<0\0é"]))
        n = draw(st.integers(0, len(tokens) - 1))
        tokens[n] = draw(st.sampled_from([other, f"{tokens[n]} {other}"]))
    return "".join(tokens)


#: In the manner of XLA's headers.
SAMPLE = """\
#ifndef SAMPLE_H
#define SAMPLE_H
#include <stddef.h>
#define PJRT_API_MAJOR 0
#define PJRT_API_MINOR 7
#define SIZE(s, last) offsetof(s, last) + sizeof(((s*)0)->last)
#define TRAITS(s, last) typedef struct s s; \\
  enum { s##_STRUCT_SIZE = SIZE(s, last) }
#if defined(__cplusplus) && PJRT_API_MINOR > 1
extern "C" {
#endif
typedef enum { PJRT_Red, PJRT_Green = 1 << 2, PJRT_Blue } PJRT_Colour;
typedef struct PJRT_Buffer PJRT_Buffer;  // Opaque; see /* below.
typedef struct PJRT_Device PJRT_Device;
typedef struct PJRT_Span { const char* data; int size; } PJRT_Span;
typedef void (*PJRT_Callback)(void* user, int code);
struct PJRT_Copy_Args {
  size_t struct_size;
  PJRT_Span name;
  PJRT_Buffer* buffer;
  union { int64_t count; float share; };
  int32_t flags;
  int64_t out;
};
TRAITS(PJRT_Copy_Args, out);
typedef int PJRT_Copy(PJRT_Copy_Args* args);
struct PJRT_Free_Args { size_t struct_size; PJRT_Buffer* buffer; };
TRAITS(PJRT_Free_Args, buffer);
typedef int PJRT_Free(PJRT_Free_Args* args);
typedef struct PJRT_Api {
  size_t struct_size;
  PJRT_Copy* PJRT_Copy;
  PJRT_Free* PJRT_Free;
} PJRT_Api;
const PJRT_Api* GetPjrtApi();
#endif
"""
