"""The judge's stand-ins for a candidate's objects.

None of them forwards a comparison or arithmetic: that would show the candidate the expected
value, or let it agree with anything.
"""

import operator
import re
from collections.abc import Callable
from types import GeneratorType, MethodType
from typing import Any

Request = Callable[..., Any]

_KNOWN_TYPES = {
    cls.__name__: cls for cls in (GeneratorType, re.Match, re.Pattern, map, filter, zip)
}


class Handle:
    """Forwards calls, attributes, indexing, iteration, `len`, truth and conversions."""

    __slots__ = (
        *("__weakref__", "_ksweep_base", "_ksweep_number", "_ksweep_request", "_ksweep_type_name"),
    )
    _ksweep_base: type
    _ksweep_number: int
    _ksweep_request: Request
    _ksweep_type_name: str

    def __init__(
        self, request: Request, number: int, type_name: str, base: type | None = None
    ) -> None:
        object.__setattr__(self, "_ksweep_base", base or _KNOWN_TYPES.get(type_name, Handle))
        object.__setattr__(self, "_ksweep_number", number)
        object.__setattr__(self, "_ksweep_request", request)
        object.__setattr__(self, "_ksweep_type_name", type_name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` goes by."""
        return self._ksweep_base

    def __get__(self, instance: object, owner: object = None) -> object:
        is_method = instance is not None and self._ksweep_type_name == "function"
        return MethodType(self, instance) if is_method else self

    def __contains__(self, item: object) -> bool:
        answer = self._ksweep_request("contains", self._ksweep_number, item)
        handle: Any = self
        return (
            any(each is item or each == item for each in handle)
            if answer is NotImplemented
            else bool(answer)
        )

    def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        if keywords:
            return self._ksweep_request(
                "call with keywords", self._ksweep_number, keywords, *arguments
            )
        return self._ksweep_request("call", self._ksweep_number, *arguments)

    def __exit__(self, kind: object, error: object, traceback: object) -> Any:
        # Not the traceback: it leads to the test's variables.
        return self._ksweep_request("exit", self._ksweep_number, kind, error)


def type_name(value: object) -> str:
    cls = type(value)
    return value._ksweep_type_name if issubclass(cls, Handle) else cls.__name__  # type: ignore[attr-defined]


def _forward(operation: str) -> Callable[..., Any]:
    def forward(handle: Handle, *arguments: object) -> Any:
        return handle._ksweep_request(operation, handle._ksweep_number, *arguments)

    return forward


for _name in (
    *("getattr", "setattr", "delattr", "getitem", "setitem", "delitem"),
    *("iter", "next", "reversed", "len", "bool", "str", "repr", "int", "float", "index"),
    *("enter", "instancecheck", "subclasscheck"),
):
    setattr(Handle, f"__{_name}__", _forward(_name))


class ContainerHandle(Handle):
    """An instance of a subclass of list, dict or set: it compares as its present contents."""

    __slots__ = ()
    __hash__ = None  # type: ignore[assignment]

    def __contains__(self, item: object) -> bool:
        return item in _contents(self)


def _contents(value: Any) -> Any:
    if type(value) is not ContainerHandle:
        return value
    contents = value._ksweep_request("contents", value._ksweep_number)
    if type(contents) is not value._ksweep_base:
        raise TypeError(f"{value._ksweep_type_name} has no plain contents")
    return contents


def _on_contents(apply: Callable[[Any, Any], Any], swap: bool = False) -> Callable[..., Any]:
    if swap:
        return lambda handle, other: apply(_contents(other), _contents(handle))
    return lambda handle, other: apply(_contents(handle), _contents(other))


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(ContainerHandle, f"__{_name}__", _on_contents(getattr(operator, _name)))
for _name in ("add", "sub", "mul", "and", "or", "xor"):
    _apply = getattr(operator, f"__{_name}__")
    setattr(ContainerHandle, f"__{_name}__", _on_contents(_apply))
    setattr(ContainerHandle, f"__r{_name}__", _on_contents(_apply, swap=True))


def with_attributes(value: Any, handle: Handle) -> object:
    """A named tuple or the like: it is its plain value, and its own attributes are forwarded."""
    base = type(value)
    if base not in (int, float, str, bytes, tuple, frozenset):
        return value
    members: dict[str, object] = {"__getattr__": lambda _, name: getattr(handle, name)}
    if base is tuple:  # A named tuple may have fields of these names.
        members |= {
            name: property(operator.methodcaller("__getattr__", name))
            for name in ("count", "index")
        }
    return type(handle._ksweep_type_name, (base,), members)(value)
