"""Which of NVIDIA's libraries are covered, and where each is declared."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple


class Library(NamedTuple):
    #: As in `libcublas.so`.
    name: str
    #: The part of the toolkit whose wheel has the headers.
    component: str
    headers: tuple[str, ...]


DRIVER = Library("cuda", "cudart", ("cuda.h",))

_SOLVER_HEADERS = ("cusolver_common.h", "cusolverDn.h", "cusolverSp.h", "cusolverRf.h")
#: Each may use the types of those before it.
_LIBRARIES = (
    DRIVER,
    Library("cudart", "cudart", ("cuda_runtime_api.h", "library_types.h", "cuComplex.h")),
    Library("cublas", "cublas", ("cublas_v2.h", "cublas_api.h", "cublasXt.h")),
    Library("cublasLt", "cublas", ("cublasLt.h",)),
    Library("cusolver", "cusolver", _SOLVER_HEADERS),
    Library("cusolverMg", "cusolver", ("cusolverMg.h",)),
)

#: Stands in for the compiler, for `crt/host_defines.h`, and for the headers that are needed for
#: no more than the name of something to point to.
_PRELUDE = """
#define __linux__ 1
#define __LP64__ 1
#define __STDC_VERSION__ 201112L
#define __host__
#define __device__
#define __device_builtin__
#define __cudart_builtin__
#define __align__(n) _Alignas(n)
#define __builtin_align__(n) _Alignas(n)
#define CUDARTAPI
typedef struct __half __half;
typedef struct __nv_bfloat16 __nv_bfloat16;
typedef struct cusparseMatDescr *cusparseMatDescr_t;
"""


def libraries_for(symbols: Sequence[str]) -> list[Library]:
    """The libraries to read. The later ones have large wheels, so only if a symbol may be there."""
    starts = [re.split(r"[*?\[]", symbol)[0].lower() for symbol in symbols]
    last = "cudart"
    for component in ("cublas", "cusolver"):
        if any(_may_start_with(start, component) for start in starts):
            last = component
    end = max(n for n, library in enumerate(_LIBRARIES) if library.component == last)
    return list(_LIBRARIES[: end + 1])


def _may_start_with(start: str, prefix: str) -> bool:
    # A near miss counts, so that a typing error gets the right suggestion.
    near = SequenceMatcher(None, start[: len(prefix)], prefix).ratio() > 0.8
    return near or prefix.startswith(start)


def translation_unit(libraries: Sequence[Library]) -> bytes:
    lines = [_PRELUDE]
    for library in libraries:
        includes = [f'#include "{header}"' for header in library.headers]
        if library.name == "cublas":
            # Its half-precision functions are exported like the rest, but shown only to C++.
            includes = ["#define __cplusplus 201703L", *includes, "#undef __cplusplus"]
        lines += includes
    return "\n".join(lines).encode()
