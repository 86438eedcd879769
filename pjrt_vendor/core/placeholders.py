"""Fill in `{name}` placeholders."""

import re
from collections.abc import Mapping


def fill(template: str, values: Mapping[str, str]) -> str:
    """Replace each `{name}` that `values` has. Other braces stay as they are."""
    return re.sub(r"\{(\w+)\}", lambda match: values.get(match[1], match[0]), template)
