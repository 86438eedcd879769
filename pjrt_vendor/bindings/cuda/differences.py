"""What breaks in the generated header when CUDA moves."""

import re
from collections.abc import Iterator, Mapping, Sequence

from pjrt_vendor.bindings.cuda.api import CudaApi, Export
from pjrt_vendor.compare.c.grade import Sides, without_typedefs
from pjrt_vendor.compare.change import Break, Change
from pjrt_vendor.parsers.c.header import Header
from pjrt_vendor.parsers.c.types import Enum, Function, Named, Record, Type, spell

#: Counters at the end of an enum, and versions, which change whenever anything is added.
_ALWAYS_CHANGING = re.compile(r"(?i).*(MAX|VERSION|NUM_\w+|NUM_?OPTIONS)")


def differences(old: CudaApi, new: CudaApi) -> list[Change]:
    sides = Sides(old.header, new.header)
    found = list(_sonames(old, new))
    for name, entry in old.selected_functions.items():
        found += _function(sides, old, new, name, entry)
    found += (
        Change("cuda", "added", name, what="function")
        for name in new.selected_functions
        if name not in old.selected_functions
    )
    # People write CUtensorMap, and not struct CUtensorMap_st.
    typedefs = {new.header.definition(n): n for n in sorted(new.needed & new.header.typedefs)}
    for name in sorted(old.needed & new.needed):
        if name in old.macros or name in new.macros:
            found += _constant(old, new, name)
        elif (before := old.header.definition(name)) and (after := new.header.definition(name)):
            usual = typedefs.get(Named(name), name.split()[-1]) if " " in name else name
            found += _type(sides, usual, before, after)
    return found


def _changed(what: str, name: str, facts: Sequence[str], breaks: Sequence[Break]) -> Change:
    return Change("cuda", "changed", name, tuple(breaks), "; ".join(facts), what, (name,))


def _sonames(old: CudaApi, new: CudaApi) -> Iterator[Change]:
    """One change for a library, which names the entries of `symbols` that it concerns."""
    users: dict[tuple[str, str], dict[str, None]] = {}
    for pattern in old.symbols:
        for name in old.matches(pattern):
            if name in old.functions and name in new.functions:
                before = old.soname(old.functions[name].library)
                after = new.soname(new.functions[name].library)
                users.setdefault((before, after), {})[pattern] = None
    for (before, after), patterns in sorted(users.items()):
        if before != after:
            detail = f"was {before}; has {', '.join(patterns)}"
            yield Change("cuda", "changed", after, ("abi",), detail, "library", (before,))


def _function(
    sides: Sides, old: CudaApi, new: CudaApi, name: str, before: Export
) -> Iterator[Change]:
    after = new.selected_functions.get(name)
    # Every way in which code can name it, through the header or not.
    names = (*(name + end for end in ("", "_fn", "_SYMBOL", "_LIBRARY")), before.symbol)
    if after is None:
        heirs = [public for public, symbol in new.renames.items() if symbol == name]
        detail = f"is now {heirs[0]}" if heirs else f"not in CUDA {new.version}"
        breaks: tuple[Break, ...] = ("source",) if heirs else ("source", "abi")
        yield Change("cuda", "removed", name, breaks, detail, "function", names)
        return
    was, now = old.signature(before), new.signature(after)
    breaks = sides.grade(was, now)
    facts = list(_signature(sides, was, now)) if breaks else []
    if before.symbol != after.symbol:
        facts.insert(0, f"{before.symbol} to {after.symbol}")
        breaks = ("source", "abi") if breaks else ("abi",)
    if breaks:
        yield Change("cuda", "changed", name, breaks, "; ".join(facts), "function", names)


def _signature(sides: Sides, was: Function, now: Function) -> Iterator[str]:
    if sides.grade(was.result, now.result):
        yield f"result from {spell(was.result)} to {spell(now.result)}"
    if len(was.parameters) != len(now.parameters):
        yield f"{len(was.parameters)} to {len(now.parameters)} arguments"
        return
    for n, (before, after) in enumerate(zip(was.parameters, now.parameters, strict=True), 1):
        if sides.grade(before, after):
            yield f"argument {n} from {spell(before)} to {spell(after)}"


def _constant(old: CudaApi, new: CudaApi, name: str) -> Iterator[Change]:
    before, after = old.header.macro_value(name), new.header.macro_value(name)
    if None not in (before, after) and before != after and not _ALWAYS_CHANGING.fullmatch(name):
        yield _changed("constant", name, [f"{before} to {after}"], ["abi"])


def _type(sides: Sides, name: str, before: Type, after: Type) -> Iterator[Change]:
    """Only what breaks: nearly every enum gains values in every version."""
    facts: list[str] = []
    was: Mapping[str, object]
    now: Mapping[str, object]
    if isinstance(before, Enum) and isinstance(after, Enum):
        what, verb, now = "enum", "renumbers", dict(after.values)
        was = {key: value for key, value in before.values if not _ALWAYS_CHANGING.fullmatch(key)}
    elif isinstance(before, Record) and isinstance(after, Record):
        what, verb = "struct", "moves or retypes"
        old, new = sides.old.layout(before), sides.new.layout(after)
        was, now = _places(sides.old, before), _places(sides.new, after)
        facts += [f"{old.size} to {new.size} bytes"] * (old.size != new.size)
        facts += [f"aligned to {new.alignment} bytes"] * (old.alignment != new.alignment)
    else:
        if breaks := sides.grade(before, after):
            yield _changed("type", name, [" ".join(f"now {spell(after)}".split())], breaks)
        return
    moved = [key for key in was if now.get(key, was[key]) != was[key]]
    gone = [key for key in was if key not in now]
    abi: list[Break] = ["abi"] if facts or moved else []
    facts += [f"{word} {_some(keys)}" for word, keys in ((verb, moved), ("drops", gone)) if keys]
    if facts:
        yield _changed(what, name, facts, ["source", *abi] if gone else abi)


def _places(header: Header, record: Record, path: str = "", base: int = 0) -> dict[str, object]:
    """Each field's offset and type, through inner unions. New fields eat into reserved ones."""
    places: dict[str, object] = {}
    for name, (type_, offset) in header.layout(record).members.items():
        if isinstance(type_, Record):
            places |= _places(header, type_, f"{path}{name}.", base + offset)
        elif not re.search(r"(?i)reserved|^_*pad|padding", name):
            places[path + name] = (base + offset, without_typedefs(header, type_))
    return places


def _some(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) < 3 else f"{names[0]} and {len(names) - 1} more"
