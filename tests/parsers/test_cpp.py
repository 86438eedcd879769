"""The public names of C++ headers."""

from contextlib import suppress

import pytest
from hypothesis import given, settings

from pjrt_vendor.parsers.cpp import MOST_ARGUMENTS, public_names
from pjrt_vendor.parsers.errors import UnreadableHeaderError
from tests.support.c_sources import damaged

SAMPLE = """
#ifndef GUARD_H_
#define GUARD_H_
#define DECLARE(name, ...) int name
#define HELPER(x) x
#undef HELPER
namespace xla::ffi {
namespace internal { class Base { public: int size() const; protected: int hidden(); }; }
enum class Stage { kFirst = 1 };
template <typename T> struct Decode;
template <> struct Decode<int> { int only_here; };
class List : public internal::Base {
  int secret_;
 public:
  List(int a);
  using Item = int;
  XLA_FFI_ATTRIBUTE_ALWAYS_INLINE const Item& at(int a, int b = 0) const { return secret_; }
  bool operator==(const List&) const;
};
List(const char*) -> List<int>;
inline constexpr Stage First = Stage::kFirst;
template <typename... Ts> List* Make(int a, Ts&&... more);
}
#endif
"""


def test_public_names_with_their_numbers_of_arguments():
    names = public_names({"a.h": SAMPLE.encode()})
    found = {name.removeprefix("xla::ffi::"): (s.what, s.arities) for name, s in names.items()}
    one_or_more = set(range(1, MOST_ARGUMENTS + 1))
    assert found == {
        "DECLARE": ("macro", one_or_more),
        "Stage": ("enum", set()),
        "Stage::kFirst": ("enum value", set()),
        "Decode": ("class", set()),
        "List": ("class", set()),
        "List::Item": ("type", set()),
        "List::at": ("function", {1, 2}),
        "List::size": ("function", {0}),
        "First": ("variable", set()),
        "Make": ("function", one_or_more),
    }
    assert public_names({"a.h": SAMPLE.replace("\n", "\r\n").encode("utf-16")}) == names


@pytest.mark.parametrize("cut", ["class List :", "template <> struct", "inline constexpr"])
def test_a_header_that_is_cut_short_is_an_error_and_not_a_shorter_list(cut):
    with pytest.raises(UnreadableHeaderError, match=r"cannot read a\.h as C\+\+"):
        public_names({"a.h": SAMPLE.partition(cut)[0].encode()})


@settings(max_examples=200)
@given(damaged(SAMPLE))
def test_damage_gives_names_or_a_clear_error(text):
    with suppress(UnreadableHeaderError):
        assert all(public_names({"a.h": text.encode()}))
