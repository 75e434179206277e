"""The types that cross between judge and candidate by value: how to take apart and rebuild each.

Types are matched by name, so that a module is imported only when a value needs it.
"""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from importlib import import_module
from itertools import chain
from types import SimpleNamespace
from typing import Any

SCALARS = frozenset({type(None), bool, int, float, str, bytes})

Parts = Callable[[Any], list[Any]]


def _pairs(mapping: Any) -> list[Any]:
    base = OrderedDict if isinstance(mapping, OrderedDict) else dict
    return list(chain.from_iterable(base.items(mapping)))


def _fill_dict(target: Any, parts: list[Any]) -> None:
    target.clear()
    for key, value in zip(parts[::2], parts[1::2], strict=True):
        target[key] = value


def _fill_defaultdict(target: Any, parts: list[Any]) -> None:
    target.default_factory = parts[0]
    _fill_dict(target, parts[1:])


def _fill_bytearray(target: bytearray, parts: list[Any]) -> None:
    target[:] = b"".join(parts)


# Name: (type, take apart, fill in place).
MUTABLE: dict[str, tuple[type, Parts, Callable[[Any, list[Any]], None]]] = {
    "list": (list, list.copy, list.__init__),
    "dict": (dict, _pairs, _fill_dict),
    "set": (set, lambda value: list(set.__iter__(value)), set.__init__),
    "bytearray": (bytearray, lambda value: [bytes(memoryview(value))], _fill_bytearray),
    "Counter": (Counter, _pairs, _fill_dict),
    "OrderedDict": (OrderedDict, _pairs, _fill_dict),
    "defaultdict": (
        defaultdict,
        lambda value: [value.default_factory, *_pairs(value)],
        _fill_defaultdict,
    ),
    "SimpleNamespace": (
        SimpleNamespace,
        lambda value: _pairs(vars(value)),
        lambda target, parts: _fill_dict(vars(target), parts),
    ),
    "deque": (
        deque,
        lambda value: [value.maxlen, *deque.__iter__(value)],
        lambda target, parts: deque.__init__(target, parts[1:], parts[0]),
    ),
}
MUTABLE_NAMES = {entry[0]: name for name, entry in MUTABLE.items()}


def _fields(*names: str) -> Parts:
    return lambda value: [getattr(value, name) for name in names]


def _constructor(module: str, name: str, *types: type) -> Callable[[list[Any]], object]:
    """Checks the parts' types first: `Fraction("1e999999999")` would never return."""

    def build(parts: list[Any]) -> object:
        if types and tuple(map(type, parts)) != types:
            raise ValueError(f"bad parts for {name}")
        return getattr(import_module(module), name)(*parts)

    return build


def _build_array(parts: list[Any]) -> object:
    item_type, shape, data = parts
    return import_module("numpy").frombuffer(data, item_type).reshape(shape).copy()


_DATE = ("year", "month", "day")
_TIME = ("hour", "minute", "second", "microsecond", "tzinfo")

# Qualified name: (take apart, build).
FROZEN: dict[str, tuple[Parts, Callable[[list[Any]], object]]] = {
    "builtins.int": (lambda value: [int.__add__(value, 0)], _constructor("builtins", "int", int)),
    "builtins.float": (
        lambda value: [float.__mul__(value, 1.0)],
        _constructor("builtins", "float", float),
    ),
    "builtins.str": (lambda value: [str.__str__(value)], _constructor("builtins", "str", str)),
    "builtins.bytes": (
        lambda value: [bytes(memoryview(value))],
        _constructor("builtins", "bytes", bytes),
    ),
    "builtins.tuple": (lambda value: list(tuple.__iter__(value)), tuple),
    "builtins.frozenset": (lambda value: list(frozenset.__iter__(value)), frozenset),
    "builtins.complex": (
        _fields("real", "imag"),
        _constructor("builtins", "complex", float, float),
    ),
    "builtins.range": (
        _fields("start", "stop", "step"),
        _constructor("builtins", "range", int, int, int),
    ),
    "builtins.slice": (_fields("start", "stop", "step"), _constructor("builtins", "slice")),
    "builtins.dict_keys": (list, lambda parts: dict.fromkeys(parts).keys()),
    "builtins.dict_values": (list, lambda parts: dict(enumerate(parts)).values()),
    "builtins.dict_items": (list, lambda parts: dict(parts).items()),
    "numpy.ndarray": (lambda value: [value.dtype.str, value.shape, value.tobytes()], _build_array),
    "array.array": (
        lambda value: [value.typecode, value.tobytes()],
        _constructor("array", "array", str, bytes),
    ),
    "uuid.UUID": (lambda value: [value.hex], _constructor("uuid", "UUID", str)),
    **{
        f"{module}.{name}": (lambda value: [str(value)], _constructor("pathlib", name, str))
        for module in ("pathlib", "pathlib._local")
        for name in ("PosixPath", "PurePosixPath")
    },
    "decimal.Decimal": (lambda value: [str(value)], _constructor("decimal", "Decimal", str)),
    "fractions.Fraction": (
        _fields("numerator", "denominator"),
        _constructor("fractions", "Fraction", int, int),
    ),
    "datetime.date": (_fields(*_DATE), _constructor("datetime", "date")),
    "datetime.time": (_fields(*_TIME), _constructor("datetime", "time")),
    "datetime.datetime": (_fields(*_DATE, *_TIME), _constructor("datetime", "datetime")),
    "datetime.timedelta": (
        _fields("days", "seconds", "microseconds"),
        _constructor("datetime", "timedelta"),
    ),
    "datetime.timezone": (
        lambda value: [value.utcoffset(None)],
        _constructor("datetime", "timezone"),
    ),
}

# Classes that are values themselves, as in `defaultdict(list)` or `convert(text, int)`.
TYPES: dict[str, type] = {
    cls.__name__: cls
    for cls in (*SCALARS, *MUTABLE_NAMES, tuple, frozenset, complex, range, object)
}


def qualified_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def is_numpy_scalar(cls: type) -> bool:
    return any(qualified_name(base) in ("numpy.number", "numpy.bool") for base in cls.__mro__)


def plain_base(cls: type) -> type | None:
    """The plain type that a class is or derives from."""
    for base in cls.__mro__:
        if base in MUTABLE_NAMES or qualified_name(base) in FROZEN:
            return base
    return None


def as_base(value: object, base: type) -> object:
    """A shallow copy of a subclass's instance as its plain base, asking the subclass nothing."""
    if base in MUTABLE_NAMES:
        _, take_apart, fill = MUTABLE[MUTABLE_NAMES[base]]
        copy = base()
        fill(copy, take_apart(value))
        return copy
    take_apart, build = FROZEN[qualified_name(base)]
    return build(take_apart(value))
