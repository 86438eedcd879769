"""`[[bump]]`: values in the project's own files."""

import codecs

import pytest

from pjrt_vendor.core.errors import VendorError
from pjrt_vendor.project.config.bumps import Bump
from pjrt_vendor.vendoring.edits.bump import apply_bump

ANGLES = Bump("file", r"(?m)<(\d*)>$", "")


@pytest.mark.parametrize(
    ("bom", "codec"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_a_bump_keeps_the_encoding_and_line_ends(bom, codec):
    text = "é \N{ROCKET}\r\n<{0}>\r\n\n<{0}>\nend"
    bumped = apply_bump(ANGLES, bom + text.format(1).encode(codec), "333")
    assert bumped == bom + text.format(333).encode(codec)


@pytest.mark.parametrize("damage", [b"a", b"\xe9", b"\x80\xdc", b"\x00\xd8a\x00"])
def test_damaged_utf16_is_refused(damage):
    with pytest.raises(VendorError, match="damaged UTF-16"):
        apply_bump(ANGLES, "<1>\n".encode("utf-16") + damage, "2")
