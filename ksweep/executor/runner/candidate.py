"""The candidate's process: it loads a program, and does what the judge asks of it.

Nothing here is trusted, since the program can rewrite all of it.
"""

import _socket
import builtins
import marshal
import operator
import os
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from .collect import run_defined_tests
from .matrix import preparing, stepping
from .peer import PROCESS, RAISE, TOO_LARGE, Peer
from .plain import MUTABLE_NAMES, as_base, is_numpy_scalar, plain_base
from .programs import call_through, execute
from .protocol import MAX_VALUE_BYTES
from .script import run_as_main
from .values import Table
from .wire import FrameBuffer, TooLarge, frame, unpack

DESCRIPTOR = 63  # The line to the judge, out of the way of a program's own.

_READ_BYTES = 16384
_ROOM_FOR_STREAMS = _socket.CMSG_SPACE(8)
_LOADING = 5  # The leading arguments of a request, which say what `execute` is to run.
_BUILTINS = vars(builtins)
# Bound early: a right program may patch `os`.
_exit, _getpid, _read, _write = os._exit, os.getpid, os.read, os.write


class Candidate(Peer):
    def __init__(self) -> None:
        super().__init__()
        self._frames = FrameBuffer()
        self._pid = _getpid()
        self._mirrored_classes: dict[type, int] = {}

    def serve_forever(self, line: _socket.socket) -> None:
        self._pid = _getpid()
        chunk, attached, _, _ = line.recvmsg(_READ_BYTES, _ROOM_FOR_STREAMS)
        self._frames.feed(chunk)
        for _, _, streams in attached:
            for number, descriptor in enumerate(memoryview(streams).cast("i")):
                os.dup2(descriptor, number)
                os.close(descriptor)
        while True:
            self.serve(*self.receive())

    def perform(self, operation: str, number: int, *arguments: Any) -> object:
        if operation == "call":
            function: Any = self.lent[number]
            return function(*arguments)
        return _OPERATIONS[operation](self if number == PROCESS else self.lent[number], *arguments)

    def send(self, message: list[Any]) -> None:
        if _getpid() != self._pid:
            _exit(0)  # A fork of the program has come back here. Only one of them answers.
        data = memoryview(frame(message, MAX_VALUE_BYTES))
        while data:
            data = data[_write(DESCRIPTOR, data) :]

    def receive(self) -> tuple[str, int, Any]:
        while (body := self._frames.take()) is None:
            chunk = _read(DESCRIPTOR, _READ_BYTES)
            if not chunk:
                _exit(0)
            self._frames.feed(chunk)
        kind, choice, content = unpack(body)
        return kind, choice, content

    def reply(self, kind: str, table: Table, value: object) -> None:
        try:
            super().reply(kind, table, value)
        except (TooLarge, RecursionError):
            self.send([TOO_LARGE, 0, None])
        except OSError:
            _exit(kind == RAISE)  # The program closed our line, so only its exit status can tell.

    def load(self, *arguments: Any) -> int | None:
        """Runs the program afresh. Returns the entry point's number, if it is a function."""
        entry_point, *self.shared_classes = arguments[_LOADING:]
        self._run_afresh(arguments[:_LOADING], entry_point)
        entry = self._entry(entry_point)
        return self.lend(entry) if type(entry) is FunctionType else None

    def load_and_call(self, *arguments: Any) -> object:
        entry_point, adapter, *given = arguments[_LOADING:]
        self.data_only = True
        self._run_afresh(arguments[:_LOADING], entry_point)
        if adapter is not None:
            return call_through(marshal.loads(adapter), self.namespace, given)
        if not callable(entry := self._entry(entry_point)):
            raise TypeError(f"{entry_point} is not a function")
        return entry(*given)

    def prepare(self, *arguments: Any) -> object:
        self.data_only = True
        return preparing.prepare(*arguments)

    def load_for_a_row(self, *arguments: Any) -> None:
        self.data_only = True
        stepping.hold_row()
        self._run_afresh(arguments[:_LOADING], arguments[_LOADING])

    def take_steps(self, steps: bytes, row: bytes, rules: bytes) -> None:
        stepping.take_steps(self.namespace, steps, row, unpack(rules))

    def run_script(self, *loading: Any) -> None:
        self.data_only = True
        run_as_main(lambda namespace: execute(namespace, "", *loading))

    def _run_afresh(self, loading: tuple[Any, ...], entry_point: str) -> None:
        if self.namespace:
            self.namespace.clear()  # Its functions refer back to it, so it would stay.
        module = sys.modules["candidate"] = ModuleType("candidate")
        self.namespace = vars(module)
        execute(self.namespace, entry_point, *loading)

    def _entry(self, entry_point: str) -> object:
        if entry_point not in self.namespace:
            raise NameError(f"the program does not define {entry_point}")
        return self.namespace[entry_point]

    def lookup(self, name: str) -> object:
        if name not in self.namespace:
            raise NameError(f"name {name!r} is not defined")
        return self.namespace[name]

    def run_test(self, source: str, entry_point: str) -> None:
        self.namespace["__builtins__"] = _BUILTINS
        given = set(self.namespace)
        exec(compile(source, "<test>", "exec", dont_inherit=True), self.namespace)
        # Here we cannot tell whether the case ran its tests; at worst they run twice.
        defined = {name: value for name, value in self.namespace.items() if name not in given}
        run_defined_tests(defined, self.namespace[entry_point])

    def describe_class(self, cls: type) -> object | None:
        if cls in self._mirrored_classes:
            return self._mirrored_classes[cls]
        return super().describe_class(cls)

    def resolve_class(self, description: Any) -> type:
        if isinstance(description, str):
            return super().resolve_class(description)
        number, name, methods, properties, constants = description

        def mirror() -> type:
            members = {method: self._callback(callback) for method, callback in methods.items()}
            members |= {key: property(self._callback(get)) for key, get in properties.items()}
            cls = type(name, (), members | constants)
            self._mirrored_classes[cls] = number
            return cls

        mirrored: type = self.stand_in(~number, mirror)  # `number` is the class as a callback.
        return mirrored

    def export_object(self, value: object) -> tuple[str, list[Any]]:
        cls = type(value)
        if is_numpy_scalar(cls):
            return "copy", [value.item()]  # type: ignore[attr-defined]
        base = plain_base(cls)
        if base is not None and self.data_only:
            return "copy", [as_base(value, base)]
        handle = [self.lend(value), cls.__name__]
        if base is None:
            return "handle", [*handle, *filter(self.is_shared, cls.__mro__)]
        if base in MUTABLE_NAMES:
            return "container", [*handle, base]
        return "derived", [*handle, as_base(value, base)]

    def adopt_object(self, kind: str, parts: list[Any]) -> object:
        if kind == "callback":
            return self._callback(parts[0])
        if kind == "iterator":
            return _Iterator(self._callback(parts[0]))
        if kind == "tuple with fields":
            from collections import namedtuple

            return namedtuple(parts[0], parts[1], rename=True)(*parts[2])
        if kind == "copy":
            return parts[0]
        import pickle

        return pickle.loads(parts[0])  # From the judge, whom a candidate has no cause to fear.

    def _callback(self, number: int) -> Any:
        def callback(*arguments: object, **keywords: object) -> object:
            kind, value = self.exchange("call with keywords", number, keywords, *arguments)
            if kind == RAISE:
                raise value
            return value

        return self.stand_in(number, lambda: callback)


class _Iterator:
    def __init__(self, advance: Callable[[], object]) -> None:
        self._advance = advance

    def __iter__(self) -> "_Iterator":
        return self

    def __next__(self) -> object:
        return self._advance()


def _contents(container: object) -> object:
    return as_base(container, plain_base(type(container)) or type(container))


_OPERATIONS: dict[str, Callable[..., object]] = {
    "load": Candidate.load,
    "load and call": Candidate.load_and_call,
    "prepare": Candidate.prepare,
    "load for a row": Candidate.load_for_a_row,
    "take steps": Candidate.take_steps,
    "run script": Candidate.run_script,
    "lookup": Candidate.lookup,
    "run test": Candidate.run_test,
    "call with keywords": lambda function, keywords, *arguments: function(*arguments, **keywords),
    "contains": operator.contains,
    "contents": _contents,
    "enter": lambda manager: manager.__enter__(),
    "exit": lambda manager, kind, error: manager.__exit__(kind, error, None),
    "instancecheck": lambda cls, value: isinstance(value, cls),
    "subclasscheck": lambda cls, other: issubclass(other, cls),
    **{f.__name__: f for f in (getattr, setattr, delattr, iter, next, reversed, len)},
    **{f.__name__: f for f in (bool, str, repr, int, float, operator.index)},
    **{f.__name__: f for f in (operator.getitem, operator.setitem, operator.delitem)},
}
