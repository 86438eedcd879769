"""Git for Windows, cross-built from Debian's source, since no index that we use packages it."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from tests.platforms.packages import PrivateApt, SetupError, install_debian, run
from tests.support import material

_TARGET = "x86_64-w64-mingw32"
COMPILER = f"{_TARGET}-gcc"
PACKAGES = ("gcc-mingw-w64-x86-64-win32", "libz-mingw-w64-dev", "dpkg-dev", "make")

_LEFT_OUT = ("OPENSSL", "CURL", "EXPAT", "GETTEXT", "ICONV", "PERL", "TCLTK")
_MAKE_VARIABLES = (
    *("uname_S=MINGW", "uname_M=x86_64", "uname_O=Msys", "uname_R=3.0", "MSYSTEM=MINGW64"),
    *(f"CC={COMPILER}", f"AR={_TARGET}-ar", f"RC={_TARGET}-windres -O coff"),
    *("CFLAGS=-O0 -w -pipe", "prefix=/mingw64"),
    *("USE_LIBPCRE=", "USE_GETTEXT_SCHEME=", "USE_NED_ALLOCATOR="),
    *(f"NO_{library}=1" for library in _LEFT_OUT),
)
# Nearly every file starts with one of these, and parsing windows.h would be most of the build.
_PRECOMPILED = ("git-compat-util.h.gch", "cache.h.gch", "builtin.h.gch")
_PRECOMPILE = "%.h.gch: %.h; $(CC) $(ALL_CFLAGS) -x c-header $< -o $@.new && mv $@.new $@"


def programs():
    """The folder with git.exe and its DLLs. This git has no HTTP."""
    install_debian(*PACKAGES)
    return material.once("git-for-windows", _build)


def _build(folder):
    print("Building git for Windows, once (a few minutes of CPU).", flush=True)
    # The source is kept until the build has succeeded, so that one that was cut short resumes.
    source = material.once("git-for-windows-source", _fetch_source) / "git"
    make = ("make", f"--jobs={os.cpu_count()}", *_MAKE_VARIABLES)
    run(*make, f"--eval={_PRECOMPILE}", *_PRECOMPILED, cwd=source)
    run(*make, "git.exe", cwd=source)
    shutil.copy(source / "git.exe", folder)
    for library in ("zlib1.dll", "libssp-0.dll"):
        shutil.copy(run(COMPILER, f"-print-file-name={library}").strip(), folder)
    shutil.rmtree(source.parent)


def _fetch_source(folder):
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        source = PrivateApt(Path(scratch), source_code=True).source("git")
        _adapt(source)
        source.rename(folder / "git")


def _adapt(source):
    # Mingw's headers have lower-case names, which matters on Linux.
    for path in source.rglob("*.[ch]"):
        text = path.read_bytes()
        lowered = re.sub(rb"<(NTSecAPI|Psapi|tlHelp32)\.h>", lambda name: name[0].lower(), text)
        if lowered != text:
            path.write_bytes(lowered)
    # Wine's pipes can lack a name, and git reads it to see whether they are terminals.
    console = source / "compat/winansi.c"
    text, line = console.read_text(), "name = nameinfo->Name.Buffer;"
    if line not in text:
        raise SetupError(f"{source.name} is not a git that we can build. Use Debian 12.")
    console.write_text(text.replace(line, f"{line} if (!name) return;"))
