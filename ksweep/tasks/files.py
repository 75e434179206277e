"""Reading JSON objects from a file as people save them: lines or one array, gzipped or not."""

import codecs
import gzip
import hashlib
import io
import json
import re
import zlib
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import IO, Any

from ksweep._errors import InputError
from ksweep.tasks.fields import Record

_GZIP, _PARQUET = b"\x1f\x8b", b"PAR1"
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_UNDECODED = re.compile("[\udc80-\udcff]")


def _integer(digits: str) -> int:
    return int(digits) if len(digits) < 600 else int(Decimal(digits))  # `int` limits its digits.


_DECODER = json.JSONDecoder(parse_int=_integer)


def stem(path: Path) -> str:
    name = Path(path.name.removesuffix(".gz")).stem
    return name.encode(errors="replace").decode()


def sha256(path: Path) -> str | None:
    """Of a file, or of a folder's files and their names. None for a pipe, which reads once."""
    if path.is_dir():
        listing = [(file.name, sha256(file)) for file in sorted(path.iterdir()) if file.is_file()]
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def read_records(path: Path) -> Iterator[Record]:
    return _parse(path, _read_lines(path, "a JSON Lines file"))


def read_text(path: Path) -> str:
    return "".join(line for _, line in _read_lines(path, "a file")).removeprefix("\ufeff")


def _read_lines(path: Path, wanted: str) -> Iterator[tuple[int, str]]:
    try:
        with path.open("rb") as file:
            yield from _lines(path, file)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name {wanted}.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy it again.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Make the file readable.") from None


def _lines(path: Path, file: io.BufferedReader) -> Iterator[tuple[int, str]]:
    stream: Any = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
    start = stream.peek(4)[:4]
    if start == _PARQUET:
        raise InputError(f"{path} is a Parquet file. Save it as JSON Lines.")
    text: IO[str] = io.TextIOWrapper(stream, _encoding(start), errors="surrogateescape")
    for number, line in enumerate(text, 1):
        if not line.isascii() and _UNDECODED.search(line):
            raise InputError(f"{path}, line {number}: this is not UTF-8. Save the file as UTF-8.")
        yield number, line


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return {0: "utf-16-be", 1: "utf-16-le"}.get(start.find(b"\0"), "utf-8")


def _parse(path: Path, lines: Iterator[tuple[int, str]]) -> Iterator[Record]:
    filled = ((number, line) for number, line in lines if not _SPACE.fullmatch(line))
    first = next(filled, None)
    if first is None:
        return
    opening = first[1].strip(" \t\r\n\ufeff")
    if opening.startswith("[") or opening == "{":
        yield from _parse_text(path, first[0], first[1] + "".join(line for _, line in lines))
        return
    for number, line in chain([first], filled):
        yield from _parse_text(path, number, line.rstrip("\n"), arrays=False)


def _parse_text(path: Path, line: int, text: str, arrays: bool = True) -> Iterator[Record]:
    """Objects one after another, or in arrays, each with the line on which it starts."""
    position = counted = 0
    in_array = False

    def skip(start: int) -> int:
        return _SPACE.match(text, start).end()  # type: ignore[union-attr]

    while (position := skip(position)) < len(text):
        line, counted = line + text.count("\n", counted, position), position
        if arrays and text[position] == ("]" if in_array else "["):
            in_array, position = not in_array, position + 1
            continue
        try:
            value, position = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            line += text.count("\n", counted, error.pos)
            problem = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            raise InputError(
                f"{path}, line {line}: this is not valid JSON ({problem}). Mend or remove the line."
            ) from None
        except RecursionError:
            raise InputError(f"{path}, line {line}: nested too deeply. Flatten it.") from None
        if not isinstance(value, dict):
            raise InputError(f"{path}, line {line}: not a JSON object. Write one {{...}} a line.")
        yield Record(f"{path}, line {line}", value)
        if in_array and text.startswith(",", skip(position)):
            position = skip(position) + 1
    if in_array:
        raise InputError(f"{path}, line {line}: the array never ends. The file may be cut short.")
