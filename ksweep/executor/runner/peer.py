"""One end of the conversation between a judge and a candidate: calls, replies and exceptions."""

import builtins
import sys
from _thread import RLock
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from .plain import SCALARS, plain_base
from .values import Table, decode, encode

RETURN = "return"
RAISE = "raise"
TOO_LARGE = "too large"
PROCESS = -1  # The number for a request that is about no object.

# Copies stay linked from call to call while their table is small. Then a new one is begun, or,
# in the middle of a call, one that lasts for a single exchange.
_SAME_TABLE, _NEW_TABLE, _PASSING_TABLE = range(3)
_COPIED = SCALARS | {list, tuple, dict, set}
_HEAP_TYPE = 1 << 9
_ERROR_FIELDS = ("name", "filename")  # What built-in exceptions keep outside `args`.


class Peer(ABC):
    """Objects that cannot be copied stay where they are, and the other end gets their number."""

    def __init__(self) -> None:
        self.namespace: dict[str, Any] = {}
        self.shared_classes: list[str] = []  # Defined by the prefix, so both ends have their own.
        self.data_only = False  # Replies are whole copies, and arguments' changes stay behind.
        self._table: Table | None = None
        self._depth = 0
        self._turn = RLock()  # A test's threads, or a program's, may call at the same time.
        self.lent: dict[int, object] = {}
        self._numbers: dict[int, int] = {}
        self._stand_ins: dict[int, Any] = {}
        self._remote_numbers: dict[int, int] = {}

    @abstractmethod
    def send(self, message: list[Any]) -> None: ...

    @abstractmethod
    def receive(self) -> tuple[str, int, Any]: ...

    @abstractmethod
    def perform(self, operation: str, number: int, *arguments: Any) -> object:
        """Does what the other end asks, to the object that it was lent as `number`."""

    @abstractmethod
    def export_object(self, value: object) -> tuple[str, list[Any]]: ...

    @abstractmethod
    def adopt_object(self, kind: str, parts: list[Any]) -> object: ...

    def decode(self, table: Table, body: Any) -> list[Any]:
        return decode(self, table, body)

    def reply(self, kind: str, table: Table, value: object) -> None:
        self.send([kind, _SAME_TABLE, encode(self, table, [value])])

    def begin_case(self) -> None:
        self._table = None

    def exchange(self, operation: str, *arguments: object) -> tuple[str, Any]:
        """Asks the other end, and serves its own requests until it answers."""
        with self._turn:
            if self._table is not None and self._table.is_small() and not self.data_only:
                choice = _SAME_TABLE
            else:
                choice = _PASSING_TABLE if self._depth else _NEW_TABLE
            table = self._table_for(choice)
            self.send([operation, choice, encode(self, table, arguments)])
            self._depth += 1
            try:
                while (message := self.receive())[0] not in (RETURN, RAISE):
                    self.serve(*message)
            finally:
                self._depth -= 1
            values = self.decode(Table() if self.data_only else table, message[2])
            return message[0], values[0] if values else None

    def _table_for(self, choice: int) -> Table:
        if choice == _PASSING_TABLE:
            return Table()
        if choice == _NEW_TABLE or self._table is None:
            self._table = Table()
        return self._table

    def serve(self, operation: str, choice: int, body: Any) -> None:
        table = self._table_for(choice)
        arguments = self.decode(table, body)
        self._depth += 1
        try:
            kind, value = RETURN, self.perform(operation, *arguments)
        except BaseException as error:
            kind, value = RAISE, error
        self._depth -= 1
        self.reply(kind, Table() if self.data_only else table, value)

    def lend(self, value: object) -> int:
        number = self._numbers.setdefault(id(value), len(self._numbers))
        self.lent[number] = value
        return number

    def stand_in(self, number: int, make: Callable[[], object]) -> Any:
        """The one local object that stands for the other end's `number`."""
        if number not in self._stand_ins:
            made = self._stand_ins[number] = make()
            self._remote_numbers[id(made)] = number
        return self._stand_ins[number]

    def is_shared(self, cls: type) -> bool:
        return cls.__name__ in self.shared_classes and self.namespace.get(cls.__name__) is cls

    def shared_class(self, name: str) -> type:
        cls = self.namespace[name]
        if name not in self.shared_classes or not isinstance(cls, type):
            raise ValueError(f"{name} is not one of the prefix's classes")
        return cls

    def describe_class(self, cls: type) -> object | None:
        return cls.__name__ if self.is_shared(cls) and is_record_class(cls) else None

    def resolve_class(self, description: Any) -> type:
        return self.shared_class(description)

    def export(self, value: object) -> tuple[str, list[Any]]:
        cls = type(value)
        if id(value) in self._remote_numbers:
            return "yours", [self._remote_numbers[id(value)]]
        if issubclass(cls, BaseException):
            return "exception", [cls, *_exception_state(value)]
        if issubclass(cls, type):
            value_class: Any = value
            if self.is_shared(value_class):
                return "shared class", [value_class.__name__]
            if issubclass(value_class, BaseException):
                bases = [base for base in value_class.__bases__ if issubclass(base, BaseException)]
                names = [value_class.__module__, value_class.__name__]
                return "exception class", [self.lend(value), *names, *bases]
        elif self.is_shared(cls):
            if _is_enum(cls):
                return "member", [cls, value.name]  # type: ignore[attr-defined]
            if isinstance(value, tuple):
                return "named tuple", [cls, *value]
        return self.export_object(value)

    def adopt(self, kind: str, parts: list[Any]) -> object:
        if kind == "yours":
            return self.lent[parts[0]]
        if kind == "exception":
            return _rebuild_exception(*parts)
        if kind == "exception class":
            number, module, name, *bases = parts
            known = _known_exception(module, name)
            return known or self.stand_in(number, lambda: _mirror_exception(name, bases))
        if kind == "shared class":
            return self.shared_class(parts[0])
        if kind == "member" and self.is_shared(parts[0]) and _is_enum(parts[0]):
            return parts[0][parts[1]]
        if kind == "named tuple" and self.is_shared(parts[0]):
            return tuple.__new__(parts[0], parts[1:])
        return self.adopt_object(kind, parts)


def is_record_class(cls: type) -> bool:
    """Whether an instance is wholly its attributes, so that a copy of them is a copy of it."""
    written_in_python = all(
        base.__flags__ & _HEAP_TYPE or base.__module__ == "typing" for base in cls.__mro__[:-1]
    )
    return written_in_python and plain_base(cls) is None and not _is_enum(cls)


def _is_enum(cls: type) -> bool:
    return any(base.__name__ == "Enum" and base.__module__ == "enum" for base in cls.__mro__)


def _exception_state(error: Any) -> list[Any]:
    try:
        text = str(error)
    except Exception:
        text = ""
    attributes = {name: value for name, value in vars(error).items() if type(value) in _COPIED}
    for name in _ERROR_FIELDS:
        if type(getattr(error, name, None)) is str:
            attributes[name] = getattr(error, name)
    return [text, tuple(error.args), *attributes.items()]


def _known_exception(module: str, name: str) -> type | None:
    cls = vars(sys.modules.get(module, builtins)).get(name)
    is_exception = isinstance(cls, type) and issubclass(cls, BaseException)
    is_ours = module.startswith(("ksweep", "candidate"))
    return cls if is_exception and not is_ours and cls.__module__ == module else None


def _mirror_exception(name: str, bases: list[Any]) -> type:
    if not all(isinstance(base, type) and issubclass(base, BaseException) for base in bases):
        raise ValueError("an exception class must derive from one")

    def text(error: BaseException) -> str:
        return str(vars(error).get("_text", BaseException.__str__(error)))

    return type(name, tuple(bases) or (Exception,), {"__str__": text})


def _rebuild_exception(
    cls: type[BaseException], text: str, arguments: tuple[Any, ...], *attributes: tuple[str, Any]
) -> BaseException:
    if not issubclass(cls, BaseException) or type(text) is not str:
        raise ValueError("not an exception")
    try:
        # A class written in Python may take other parameters than the `args` that it keeps.
        error = cls(*arguments) if cls.__module__ == "builtins" else cls.__new__(cls, *arguments)
    except TypeError:
        error = cls.__new__(cls)
    error.args = arguments
    for name, value in attributes:
        if name in _ERROR_FIELDS and hasattr(error, name):
            setattr(error, name, value)
        elif not name.startswith("__"):
            vars(error)[name] = value
    vars(error)["_text"] = text
    return error
