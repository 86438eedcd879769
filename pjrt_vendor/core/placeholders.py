"""Fill in `{name}` placeholders."""

import re
from collections.abc import Iterable, Mapping

#: Only a plugin's values have dots, as in `{plugins.cpu.release}`.
PLACEHOLDER = re.compile(r"\{(\w+|plugins\.[\w.-]+)\}")


def names_in(templates: Iterable[str]) -> list[str]:
    """The name of each placeholder, once."""
    return list(dict.fromkeys(name for text in templates for name in PLACEHOLDER.findall(text)))


def fill(template: str, values: Mapping[str, str]) -> str:
    """Replace each `{name}` that `values` has. Other braces stay as they are."""
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)
