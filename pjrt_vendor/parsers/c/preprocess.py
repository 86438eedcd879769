"""The C preprocessor, over files held in memory.

pcpp is slow by the token, so it sees only the directives, and one call of each macro. The code
between the directives passes it as a number.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

import pcpp

from pjrt_vendor.core.encoding import decode
from pjrt_vendor.parsers.c.select import is_cpp
from pjrt_vendor.parsers.errors import UnreadableHeaderError

_COMMENT_OR_STRING = re.compile(r"""//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""")
_DIRECTIVE = re.compile(r"\n[ \t]*(#.*)")
#: pcpp and pycparser meet bad input with any of these.
FAILURES = (
    *(ArithmeticError, AssertionError, AttributeError, LookupError),
    *(RecursionError, TypeError, ValueError),
)
#: Balanced, up to four deep.
PARENTHESES = r"\((?:[^()]++|" * 3 + r"\([^()]*+\)" + r")*+\)" * 3


class Preprocessor(pcpp.Preprocessor):  # type: ignore[misc]
    """A file is read once, and an include that is C++, or not among `files`, is passed over."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._expanding: list[str] = []
        super().__init__()
        self._files = files
        self._open: list[str] = []
        self._seen: set[str] = set()
        #: Each stretch of code that the conditionals keep: its file, and its text, expanded.
        self.code: list[tuple[str, str]] = []

    def read(self, path: str) -> None:
        if path in self._seen:
            return
        self._seen.add(path)
        self._open.append(path)
        parts = _DIRECTIVE.split("\n" + without_comments(decode(self._files[path])))
        outline = (part if n % 2 else str(n) * bool(part.strip()) for n, part in enumerate(parts))
        try:
            # pcpp yields what it has before it changes a macro, so each stretch sees its own.
            for token in self.parsegen("\n".join(filter(None, outline)) + "\n", path, path):
                if token.value.isdigit():
                    self.code.append((path, self.expand(parts[int(token.value)])))
        except FAILURES:
            raise UnreadableHeaderError(path, "a preprocessor directive is malformed") from None
        self._open.pop()

    def expand(self, code: str) -> str:
        used = self.macros.keys() & re.findall(r"\w+", code)
        if not used:
            return code
        templates: dict[str, str] = {}

        def replace(call: re.Match[str]) -> str:
            name, rest = call[1], call[2] or ""
            if self.macros[name].arglist is None:
                if name not in templates:
                    templates[name] = self._run(name)
                return f" {templates[name]} {self.expand(rest)}"
            arguments = [argument.strip() for argument in rest.strip()[1:-1].split(",")]
            if not all(word.isidentifier() and word not in self.macros for word in arguments):
                return f" {self._run(call[0])} "
            shape = f"{name}({','.join(f'__{n}th__' for n in range(len(arguments)))})"
            if shape not in templates:
                templates[shape] = self._run(shape)
            text = templates[shape]
            for n, argument in enumerate(arguments):
                text = text.replace(f"__{n}th__", argument)
            return f" {text} "

        return re.sub(rf"\b({'|'.join(sorted(used))})\b(\s*{PARENTHESES})?", replace, code)

    def _run(self, code: str) -> str:
        return "".join(token.value for token in self.expand_macros(self.tokenize(code)))

    def expand_macros(self, tokens: list[Any], expanding_from: list[str] | None = None) -> Any:
        # pcpp forgets what it is expanding when it enters an argument, so that CUDA's
        # `#define f SUFFIX(f)` would never end.
        outer = self._expanding
        self._expanding = expanding_from or outer
        try:
            return super().expand_macros(tokens, self._expanding)
        finally:
            self._expanding = outer

    def include(self, tokens: list[Any], *_: object) -> Iterator[Any]:
        name = "".join(token.value for token in tokens).strip('"<> \t\n')
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(self._open[-1]), name))
        found = next((path for path in (beside, name) if path in self._files), None)
        if found and not is_cpp(self._files[found]):
            self.read(found)
        return iter(())

    def on_directive_unknown(self, directive: Any, tokens: list[Any], *_: object) -> bool:
        if directive.value == "error":
            self.on_error("", 0, "#error " + "".join(token.value for token in tokens))
        return True

    def on_error(self, file: str, line: int, message: str) -> None:
        raise UnreadableHeaderError(self._open[-1] if self._open else file, message)


def without_comments(text: str) -> str:
    return _COMMENT_OR_STRING.sub(
        lambda match: " " if match[0][0] == "/" else match[0], text.replace("\\\n", "")
    )
