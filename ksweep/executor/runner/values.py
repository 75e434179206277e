"""The codec for Python values: a flat table of nodes, which keeps sharing, cycles and changes.

A message is `[nodes, changes, roots]`. A node is `[kind, head, items]`, and an item is a
scalar or `[number]`, a reference to a node. Both ends number nodes alike in a table, so a later
message can refer to an earlier object, and say in `changes` what such an object now holds.
"""

from collections.abc import Callable, Sequence
from operator import is_
from typing import Any, Protocol

from .plain import FROZEN, MUTABLE, MUTABLE_NAMES, SCALARS, TYPES, qualified_name
from .wire import TooLarge

MAX_FROZEN_DEPTH = 400
# Hashing a tuple visits shared parts again each time and cannot be interrupted.
MAX_FROZEN_WEIGHT = 50_000_000

_SMALL_OBJECTS, _SMALL_PARTS = 100, 2000
_RECORD = "record"
_TYPE = "type"
_FILL_ORDER = {_RECORD: 0, "list": 0}  # Keys and members are hashed once their records are whole.


class Side(Protocol):
    """How one end treats what is not plain data."""

    def describe_class(self, cls: type) -> object | None:
        """What the other end needs to copy this class's instances, or None if it cannot."""

    def resolve_class(self, description: Any) -> type: ...

    def export(self, value: object) -> tuple[str, list[Any]]: ...

    def adopt(self, kind: str, parts: list[Any]) -> object: ...


class Table:
    """The objects that have crossed, by number."""

    __slots__ = ("contents", "numbers", "objects")

    def __init__(self) -> None:
        self.objects: list[Any] = []
        self.numbers: dict[int, int] = {}
        # For each mutable one: its kind, and its parts when the two ends last agreed.
        self.contents: dict[int, tuple[str, list[Any]]] = {}

    def add(self, value: object) -> int:
        number = self.numbers[id(value)] = len(self.objects)
        self.objects.append(value)
        return number

    def is_small(self) -> bool:
        """Every message costs a look at all of it."""
        return (
            len(self.objects) <= _SMALL_OBJECTS
            and sum(len(parts) for _, parts in self.contents.values()) <= _SMALL_PARTS
        )


def _take_apart(kind: str, value: object) -> list[Any]:
    return _record_parts(value) if kind == _RECORD else MUTABLE[kind][1](value)


def _slot_names(cls: type) -> list[str]:
    return [
        name
        for base in cls.__mro__
        for name, member in vars(base).items()
        if type(member).__name__ == "member_descriptor"
    ]


def _record_parts(record: object) -> list[Any]:
    state = dict(getattr(record, "__dict__", {}))
    for name in _slot_names(type(record)):
        if hasattr(record, name):
            state[name] = getattr(record, name)
    return [part for pair in state.items() for part in pair]


def _fill_record(record: object, parts: list[Any]) -> None:
    slots = _slot_names(type(record))
    attributes = getattr(record, "__dict__", {})
    attributes.clear()
    for name, value in zip(parts[::2], parts[1::2], strict=True):
        if name in slots:
            object.__setattr__(record, name, value)
        else:
            attributes[name] = value


class _Encoder:
    def __init__(self, side: Side, table: Table) -> None:
        self._side = side
        self._table = table
        self._nodes: list[list[Any]] = []
        self._unfilled: list[tuple[list[Any], int, list[Any]]] = []

    def message(self, roots: Sequence[object]) -> list[Any]:
        table = self._table
        changes: list[list[Any]] = []
        for number, (kind, before) in table.contents.items():
            now = _take_apart(kind, table.objects[number])
            if len(now) != len(before) or not all(map(is_, now, before)):
                changes.append([kind, number, None])
                self._unfilled.append((changes[-1], number, now))
        encoded = self._items(list(roots), 0)
        while self._unfilled:
            node, number, parts = self._unfilled.pop()
            table.contents[number] = node[0], parts
            node[2] = self._items(parts, 0)
        return [self._nodes, changes, encoded]

    def _items(self, parts: list[Any], depth: int) -> list[Any]:
        if SCALARS.issuperset(map(type, parts)):
            return parts
        if depth > MAX_FROZEN_DEPTH:
            raise TooLarge(f"a value nested more than {MAX_FROZEN_DEPTH} deep")
        items = []
        for part in parts:
            items.append(part if type(part) in SCALARS else [self._number(part, depth)])  # noqa: PERF401 (a comprehension costs a frame a level)
        return items

    def _number(self, value: object, depth: int) -> int:
        number = self._table.numbers.get(id(value))
        if number is not None:
            return number
        cls = type(value)
        kind, head, items = MUTABLE_NAMES.get(cls), None, None
        if kind is None:
            kind = qualified_name(cls)
            if kind in FROZEN:
                items = self._items(FROZEN[kind][0](value), depth + 1)
            elif isinstance(value, type) and cls is type and TYPES.get(value.__name__) is value:
                kind, items = _TYPE, [value.__name__]
            elif (head := self._side.describe_class(cls)) is not None:
                kind = _RECORD
            else:
                kind, parts = self._side.export(value)
                items = self._items(parts, depth + 1)
        node = [kind, head, items]
        number = self._table.add(value)
        self._nodes.append(node)
        if items is None:
            self._unfilled.append((node, number, _take_apart(kind, value)))
        return number


def encode(side: Side, table: Table, roots: Sequence[object]) -> list[Any]:
    """Encodes `roots`, and what has changed in the objects of `table`, which it adds to."""
    if not table.contents and SCALARS.issuperset(map(type, roots)):
        return [(), (), roots]
    return _Encoder(side, table).message(roots)


def _resolve(items: Any, objects: list[Any]) -> list[Any]:
    if type(items) is not list:
        raise ValueError("items must be a list")
    if SCALARS.issuperset(map(type, items)):
        return items
    return [item if type(item) in SCALARS else _referent(item, objects) for item in items]


def _referent(reference: Any, objects: list[Any]) -> object:
    if type(reference) is not list or len(reference) != 1 or reference[0] < 0:
        raise ValueError("not a reference")
    return objects[reference[0]]


def _measure(items: list[Any], sizes: dict[int, tuple[int, int]]) -> tuple[int, int]:
    depth, weight = 0, len(items)
    for item in items:
        if type(item) is list and item[0] in sizes:
            inner_depth, inner_weight = sizes[item[0]]
            depth, weight = max(depth, inner_depth), weight + inner_weight
    if depth > MAX_FROZEN_DEPTH or weight > MAX_FROZEN_WEIGHT:
        raise TooLarge("a value nested too deeply")
    return depth + 1, weight


def decode(side: Side, table: Table, message: Any) -> list[Any]:
    """Rebuilds a message's roots. The message may be forged: anything amiss raises."""
    nodes, changes, roots = message
    objects = table.objects
    if not nodes and not changes:
        return _resolve(roots, objects)
    unfilled = [(table.contents[number][0], number, items) for _, number, items in changes]
    sizes: dict[int, tuple[int, int]] = {}
    for kind, head, items in nodes:
        number = len(objects)
        if kind in MUTABLE or kind == _RECORD:
            is_record = kind == _RECORD
            value = object.__new__(side.resolve_class(head)) if is_record else MUTABLE[kind][0]()
            unfilled.append((kind, number, items))
        else:
            parts = _resolve(items, objects)
            sizes[number] = (1, len(items)) if parts is items else _measure(items, sizes)
            if kind in FROZEN:
                value = FROZEN[kind][1](parts)
            else:
                value = TYPES[parts[0]] if kind == _TYPE else side.adopt(kind, parts)
        table.add(value)
    unfilled.sort(key=lambda entry: _FILL_ORDER.get(entry[0], 1))
    for kind, number, items in unfilled:
        fill: Callable[[Any, list[Any]], None]
        fill = _fill_record if kind == _RECORD else MUTABLE[kind][2]
        fill(objects[number], _resolve(items, objects))
        table.contents[number] = kind, _take_apart(kind, objects[number])
    return _resolve(roots, objects)
