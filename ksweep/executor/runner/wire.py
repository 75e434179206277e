"""msgpack with big integers and lone surrogates, in length-prefixed frames."""

from typing import Any

import msgpack

HEADER_BYTES = 4
_BIG_INTEGER = 1


class TooLarge(Exception):
    """A value is bigger or deeper than anything that may cross."""


def _pack_big_integer(value: object) -> msgpack.ExtType:
    if not isinstance(value, int):
        raise TypeError(f"{type(value).__name__} is not plain data")
    size = value.bit_length() // 8 + 1
    return msgpack.ExtType(_BIG_INTEGER, value.to_bytes(size, "big", signed=True))


def unpack_big_integer(code: int, data: bytes) -> int:
    if code != _BIG_INTEGER:
        raise ValueError(f"unknown extension {code}")
    return int.from_bytes(data, "big", signed=True)


PACKING: dict[str, Any] = {
    "default": _pack_big_integer,
    "unicode_errors": "surrogatepass",
    "buf_size": 400,  # The default is so large that each call would cost fresh pages.
}


def pack(value: object) -> bytes:
    packed: bytes = msgpack.Packer(**PACKING).pack(value)
    return packed


def unpack(data: bytes, text_keys: bool = True) -> Any:
    """Keys that are numbers can be chosen to collide, so only the host may send them."""
    return msgpack.unpackb(
        data, ext_hook=unpack_big_integer, unicode_errors="surrogatepass", strict_map_key=text_keys
    )


def frame(value: object, limit: int = 2**32 - 1) -> bytes:
    body = pack(value)
    if len(body) > limit:
        raise TooLarge(f"a value of more than {limit >> 20} MB")
    return len(body).to_bytes(HEADER_BYTES, "big") + body


class FrameBuffer:
    """Collects a stream's bytes and gives back its frames."""

    def __init__(self, limit: int = 2**32 - 1) -> None:
        self._limit = limit
        self._data = bytearray()

    def feed(self, chunk: bytes) -> None:
        self._data += chunk

    def take(self) -> bytes | None:
        data = self._data
        if len(data) < HEADER_BYTES:
            return None
        size = int.from_bytes(data[:HEADER_BYTES], "big")
        if size > self._limit:
            raise TooLarge(f"a value of more than {self._limit >> 20} MB")
        end = HEADER_BYTES + size
        if len(data) < end:
            return None
        body = bytes(memoryview(data)[HEADER_BYTES:end])
        del data[:end]
        return body
