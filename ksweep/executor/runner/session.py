"""The judge's end of the conversation with one candidate process. It believes nothing."""

import socket
import struct
import sys
from collections.abc import Callable, Iterator
from io import IOBase
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any, NoReturn

from .handles import ContainerHandle, Handle, with_attributes
from .peer import RAISE, TOO_LARGE, Peer, is_record_class
from .plain import MUTABLE_NAMES, SCALARS, as_base, is_numpy_scalar, plain_base
from .protocol import ERROR, MAX_VALUE_BYTES, OUTPUT_LIMIT, TaskSpec
from .values import Table
from .watch import POLL_SECONDS, Watch
from .wire import FrameBuffer, TooLarge, frame, unpack

TESTS_MODULE = "ksweep_tests"

_PIECE_BYTES = 65536
_PATIENCE = struct.pack("ll", 0, round(POLL_SECONDS * 1e6))
# These would run while an instance is being copied, so they are not mirrored.
_KEPT_METHODS = ("__new__", "__getattr__", "__getattribute__", "__setattr__", "__del__")


class TaskFault(BaseException):
    """The task itself cannot be judged. This is never the candidate's verdict."""


class Session(Peer):
    def __init__(self, connection: socket.socket, watch: Watch, task: TaskSpec) -> None:
        super().__init__()
        self.data_only = task["kind"] != "tests"
        self.shared_classes = [] if self.data_only else task["shared_classes"]
        # Where the task asks for a class, `in` is one of its methods and not a comparison.
        self._asks_for_class = task["entry_point"][:1].isupper()
        self.requests = 0
        self.streams: list[int] = []  # Sent with the first request, to be descriptors 0 and 1.
        self._on_closed_line: Callable[[], NoReturn] = (
            watch.await_exit if task["kind"] == "stdio" else watch.note_process_ended
        )
        # The kernel's time-outs, since Python's cost a `poll` before every message.
        for direction in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            connection.setsockopt(socket.SOL_SOCKET, direction, _PATIENCE)
        self._connection = connection
        self._watch = watch
        self._frames = FrameBuffer(MAX_VALUE_BYTES)
        self._callbacks: dict[int, Callable[..., object]] = {}
        self._bound_methods: dict[tuple[int, str], Callable[..., object]] = {}
        self._test_classes: dict[int, type] = {}
        self.task_fault: str | None = None
        self.last_result: list[object] = []

    def begin_case(self) -> None:
        super().begin_case()
        self.last_result = []

    def request(self, operation: str, *arguments: object) -> Any:
        """The candidate's answer. Its exception is raised here, marked as its own."""
        if operation == "contains" and not self._asks_for_class:
            return NotImplemented
        self.requests += 1
        kind, value = self.exchange(operation, *arguments)
        if kind == RAISE:
            if not issubclass(type(value), BaseException):
                self._refuse(ValueError())
            vars(value)["_from_candidate"] = True
            raise value
        if operation.startswith("call"):
            self.last_result = [value]
        return value

    def handle(self, number: int, type_name: str, base: type | None = None) -> Handle:
        handle: Handle = self.stand_in(
            number, lambda: Handle(self.request, number, type_name, base)
        )
        return handle

    def perform(self, operation: str, number: int, *arguments: Any) -> object:
        keywords, *positional = arguments
        return self._callbacks[number](*positional, **keywords)

    def serve(self, operation: str, choice: int, body: Any) -> None:
        if operation != "call with keywords":
            self._refuse(TooLarge() if operation == TOO_LARGE else ValueError())
        super().serve(operation, choice, body)

    def send(self, message: list[Any]) -> None:
        data = memoryview(frame(message))
        self._watch.allow_for_message(len(data))
        while data:
            self._watch.look_if_due()
            piece = data[:_PIECE_BYTES]  # A slow reader must not keep us from the meters.
            try:
                if self.streams:
                    data = data[socket.send_fds(self._connection, [piece], self.streams) :]
                    self.streams = []
                else:
                    data = data[self._connection.send(piece) :]
            except BlockingIOError:
                self._watch.look_if_due(after_silence=True)
            except OSError:
                self._watch.note_process_ended()

    def receive(self) -> tuple[str, int, Any]:
        try:
            while (body := self._frames.take()) is None:
                self._frames.feed(self._read())
            kind, choice, content = unpack(body)
        except Exception as error:
            self._refuse(error)
        self._watch.allow_for_message(len(body))
        return kind, choice, content

    def _read(self) -> bytes:
        while True:
            self._watch.look_if_due()
            try:
                return self._connection.recv(_PIECE_BYTES) or self._on_closed_line()
            except BlockingIOError:
                self._watch.look_if_due(after_silence=True)
            except OSError:
                self._on_closed_line()

    def decode(self, table: Table, body: Any) -> list[Any]:
        try:
            return super().decode(table, body)
        except Exception as error:
            self._refuse(error)

    def _refuse(self, error: Exception) -> NoReturn:
        if isinstance(error, TooLarge | MemoryError):
            size = MAX_VALUE_BYTES >> 20
            self._watch.stop(OUTPUT_LIMIT, f"gave a value over {size} MB, or nested too deeply")
        self._watch.stop(ERROR, "sent the judge something that is not a value")

    def describe_class(self, cls: type) -> object | None:
        if self.is_shared(cls) or cls.__module__ != TESTS_MODULE or not is_record_class(cls):
            return super().describe_class(cls)
        members = {
            name: member for base in cls.__mro__[-2::-1] for name, member in vars(base).items()
        }
        methods, properties, constants = {}, {}, {}
        for name, member in members.items():
            if isinstance(member, FunctionType) and name not in _KEPT_METHODS:
                methods[name] = self._lend_callback(member)
            elif isinstance(member, property) and member.fget:
                properties[name] = self._lend_callback(member.fget)
            elif type(member) in SCALARS and not name.startswith("__"):
                constants[name] = member
        self._test_classes[self.lend(cls)] = cls
        return [self.lend(cls), cls.__name__, methods, properties, constants]

    def resolve_class(self, description: Any) -> type:
        if type(description) is int:
            return self._test_classes[description]
        return super().resolve_class(description)

    def _lend_callback(self, function: Callable[..., object]) -> int:
        if isinstance(function, MethodType | BuiltinMethodType):  # Each look-up makes a new one.
            key = id(function.__self__), function.__name__
            function = self._bound_methods.setdefault(key, function)
        self._callbacks[self.lend(function)] = function
        return self.lend(function)

    def export_object(self, value: object) -> tuple[str, list[Any]]:
        cls = type(value)
        is_library_class = isinstance(value, type) and value.__module__ in sys.stdlib_module_names
        if callable(value) and not is_library_class:
            return "callback", [self._lend_callback(value)]
        if isinstance(value, Iterator) and not isinstance(value, IOBase):
            return "iterator", [self._lend_callback(value.__next__)]
        if is_numpy_scalar(cls):
            return "copy", [value.item()]  # type: ignore[attr-defined]
        if isinstance(value, tuple) and hasattr(cls, "_fields"):
            return "tuple with fields", [cls.__name__, cls._fields, tuple(value)]
        if (base := plain_base(cls)) is not None:
            return "copy", [as_base(value, base)]
        import pickle

        try:
            return "pickle", [pickle.dumps(value)]
        except Exception:
            self.task_fault = (
                f"its test passes a {cls.__name__}, which cannot be copied to another process; "
                'give the task "shared_process": true'
            )
            raise TaskFault(self.task_fault) from None

    def adopt_object(self, kind: str, parts: list[Any]) -> object:
        if kind == "copy":
            return parts[0]
        number, type_name = int(parts[0]), str.__str__(parts[1])
        if kind == "handle":
            return self.handle(number, type_name, next(filter(self.is_shared, parts[2:]), None))
        if kind == "container" and parts[2] in MUTABLE_NAMES:
            container = ContainerHandle(self.request, number, type_name, parts[2])
            return self.stand_in(number, lambda: container)
        if kind == "derived":
            handle = Handle(self.request, number, type_name)
            return self.stand_in(number, lambda: with_attributes(parts[2], handle))
        raise ValueError(f"unknown kind {kind}")
