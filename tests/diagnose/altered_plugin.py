"""The real CPU plugin behind a table of our own, which can break any one of its functions."""

import re

from tests.support import tiny_plugins as tiny

#: With the variable STUB set to a function's name, that function answers UNIMPLEMENTED. With TRACE
#: set to a file, each call adds its function's name to it.
_SOURCE = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include "pjrt_c_api.h"

static PJRT_Api real, api;
typedef struct { PJRT_Error_Code code; const char *message; } Failure;
static Failure failures[4096];
static int failure_count;

static PJRT_Error *failure(PJRT_Error_Code code, const char *message) {
    Failure *made = &failures[__sync_fetch_and_add(&failure_count, 1) % 4096];
    *made = (Failure){code, message};
    return (PJRT_Error *)made;
}
static PJRT_Error *stub(void *args) { return failure(PJRT_Error_Code_UNIMPLEMENTED, "not yet"); }
static Failure *ours(const void *error) {
    return (Failure *)error >= failures && (Failure *)error < failures + 4096 ? error : 0;
}
static void error_destroy(PJRT_Error_Destroy_Args *args) {
    if (!ours(args->error)) real.PJRT_Error_Destroy(args);
}
static void error_message(PJRT_Error_Message_Args *args) {
    if (!ours(args->error)) return real.PJRT_Error_Message(args);
    args->message_size = strlen(args->message = ours(args->error)->message);
}
static PJRT_Error *error_code(PJRT_Error_GetCode_Args *args) {
    if (!ours(args->error)) return real.PJRT_Error_GetCode(args);
    args->code = ours(args->error)->code;
    return 0;
}

static PJRT_Api inner;
static PJRT_Error *forward(const char *name, PJRT_Error *(*function)(void *), void *args) {
    if (getenv("TRACE")) {
        FILE *file = fopen(getenv("TRACE"), "a");
        fprintf(file, "%s\n", name);
        fclose(file);
    }
    return getenv("STUB") && !strcmp(getenv("STUB"), name) ? stub(args) : function(args);
}
#define WRAP(name) \
    static PJRT_Error *call_##name(void *args) { return forward(#name, inner.name, args); }
#define INSTALL(name) api.name = (void *)call_##name;
FUNCTIONS(WRAP)

DEFINITIONS

const PJRT_Api *GetPjrtApi(void) {
    const PJRT_Api *(*get)(void) = dlsym(dlopen(REAL, RTLD_LAZY), "GetPjrtApi");
    api = inner = real = *get();
    inner.PJRT_Error_Destroy = error_destroy;
    inner.PJRT_Error_Message = error_message;
    inner.PJRT_Error_GetCode = error_code;
    FUNCTIONS(INSTALL)
    CHANGE;
    return &api;
}
"""


def header():
    return (tiny.cpu_plugin().parent / "include/pjrt_c_api.h").read_bytes()


def function_names(header):
    return re.findall(r"_PJRT_API_STRUCT_FIELD\(\s*(PJRT_\w+)\s*\)", header.decode())


def altered_plugin(folder, change="", definitions=""):
    """`change` is C that edits `api`, and may use `real`, `stub`, `failure` and `definitions`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pjrt_c_api.h").write_bytes(header())
    each = " ".join(f"X({name})" for name in function_names(header()))
    source = f'#define REAL "{tiny.cpu_plugin()}"\n#define FUNCTIONS(X) {each}\n'
    source += _SOURCE.replace("CHANGE", change).replace("DEFINITIONS", definitions)
    return tiny.build(folder / "altered.so", source, f"-I{folder}", "-ldl", "-fpermissive")
