"""Write C++ with one line for each name in a set of headers, and let g++ judge the lines.

Nothing here uses the product's parsers. Lines are guessed from the headers' words, and those
that g++ rejects against the same headers are dropped.
"""

import re
import subprocess
from itertools import count

from tests.support.c_sources import USUAL

C_HEADERS = USUAL[:3]
PRELUDE = """
#include "xla/pjrt/c/pjrt_c_api.h"
#include "xla/pjrt/c/pjrt_c_api_ffi_extension.h"
#include "xla/ffi/api/ffi.h"
struct Any { template <typename T> operator T() const; } any;
#define TEXT(...) #__VA_ARGS__
#define EXPANDED(...) TEXT(__VA_ARGS__)
#define EXPANDS(...) static_assert(sizeof(EXPANDED(__VA_ARGS__)) != sizeof(#__VA_ARGS__));
"""


class Compiler:
    """g++, with one version of the headers."""

    def __init__(self, program, folder, headers):
        self.program, self.folder, self.headers = program, folder, headers
        for path, data in headers.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
        self.includes = "".join(f'#include "{path}"\n' for path in C_HEADERS)
        self.c_code = self._run(self.includes, "-E", "-P").stdout

    def failing(self, files):
        """The lines that do not compile, each as a path and a number."""
        for path, lines in files.items():
            (self.folder / path).write_text("\n".join(lines) + "\n")
        source = PRELUDE + "".join(f'#include "{path}"\n' for path in files)
        done = self._run(source, "-fsyntax-only", "-fno-diagnostics-show-caret")
        blamed = r"(?m)^(\w+\.cc):(\d+):\d+: +(?:error|required from here|note: in expansion)"
        found = {(path, int(line)) for path, line in re.findall(blamed, done.stderr)}
        assert bool(found) == bool(done.returncode), done.stderr[:2000]
        return found

    def compiling(self, files):
        """`files` without the lines that do not compile."""
        while failing := self.failing(files):
            files = {
                path: [line for n, line in enumerate(lines, 1) if (path, n) not in failing]
                for path, lines in files.items()
            }
        return files

    def values(self, expressions):
        prints = "".join(f'printf("%ld ", (long)({text}));' for text in expressions)
        done = self._run(f"#include <stdio.h>\n{self.includes}int main() {{ {prints} }}", "-omain")
        assert not done.returncode, done.stderr
        return subprocess.check_output([self.folder / "main"]).split()

    def fields(self):
        """Each struct's fields, with their types. A pointer to a function has none."""
        bodies = re.findall(r"(?s)struct ((?:PJRT|XLA_FFI)_\w+) \{(.*?)\n\}", self.c_code)
        field = r"([\w *]+?) ?\b(\w+);|\(\*(\w+)\)\("
        return {
            struct: {
                name or pointer: type_.strip() for type_, name, pointer in re.findall(field, body)
            }
            for struct, body in bodies
        }

    def users(self):
        """A caller, an implementer and a user of the C++ FFI."""
        caller, implementer, n = [], [], count()
        for name in sorted(set(re.findall(r"\b(?:PJRT|XLA_FFI)_\w+", self.c_code))):
            caller += [f"using t{next(n)} = {name};", f"auto v{next(n)} = {name};"]
        for struct, fields in self.fields().items():
            for name, type_ in fields.items():
                if type_:
                    caller.append(f"void f{next(n)}({struct}& a, {type_} v) {{ a.{name} = v; }}")
                read = f"{type_ or 'auto'} v = args->{name};"
                implementer.append(f"void f{next(n)}({struct}* args) {{ {read} }}")
        for name in sorted(set(re.findall(r"struct (PJRT_\w+)(?: \1)?;", self.c_code))):
            if f"struct {name} {{" not in self.c_code:
                implementer.append(f"struct {name} {{ int mine; }};")
        files = {"caller.cc": caller, "implementer.cc": implementer, "ffi.cc": self._ffi_user(n)}
        return self.compiling(files)

    def _ffi_user(self, n):
        text = re.sub(r"//.*", "", "".join(self.headers[path].decode() for path in USUAL[3:]))
        text = text.replace("\\\n", "")
        lines = []
        for name, parameters in sorted(
            set(re.findall(r"#define (\w+[A-Z])\b(\(.*?\))? +\S", text))
        ):
            lines.append(f"EXPANDS({name}{parameters.replace('...', 'more')})")
        for word in sorted(set(re.findall(r"\b(?!XLA_)[A-Z]\w+", text))):
            lines.append(f"namespace n{next(n)} {{ using xla::ffi::{word}; }}")
        types = r"(?ms)^(class|struct|enum class) (\w+)[^;{<]*\{(.*?)^\};"
        for keyword, name, body in re.findall(types, text):
            if keyword == "enum class":
                values = re.findall(r"(\w+) =", body)
                lines += [f"auto v{next(n)} = xla::ffi::{name}::{value};" for value in values]
            for method in sorted(set(re.findall(r"(?m)^  \w[^(\n]* (\w+)\(", body))):
                calls = (f"o.{method}({', '.join(['any'] * arity)});" for arity in range(5))
                lines += [f"void f{next(n)}(xla::ffi::{name}& o) {{ {call} }}" for call in calls]
        return lines

    def _run(self, source, *flags):
        command = [self.program, "-std=c++17", "-w", "-I.", *flags, "-xc++", "-"]
        return subprocess.run(
            command, input=source, cwd=self.folder, capture_output=True, text=True
        )
