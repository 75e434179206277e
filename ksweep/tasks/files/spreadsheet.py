"""The rows of a CSV file, as spreadsheets and data frames save it.

Every cell is text, so a column's name says how it is read. An empty cell counts as absent.
"""

import ast
import csv
import logging
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from ksweep._errors import InputError
from ksweep.tasks.files.fields import DECODER, PRINTED_LIST, QUOTED, Record
from ksweep.tasks.samples.logprobs import LOGPROB_FACTS

_COUNTS = {"draw", "attempt", "prompt_tokens", "completion_tokens", "model_calls", "memory"}
_NUMBERS = {*_COUNTS, *LOGPROB_FACTS, "latency", "score", "tolerance", "timeout", "atol"}
_BOOLEANS = {"shared_process", "ignore_case", "past_min_draws"}
_CASES = {"visible", "hidden", "tests", "test_list", "test_imports"}  # A list, or just one.
_NESTED = {*_CASES, "files", "base_input", "plus_input", "code_list", "output_list", "samples"}
_NESTED |= {"stop_tokens", "completions"}
_KEYWORDS = {"kind", "role", "compare"}
_TRIMMED = {"task_id", "id", "arm", "entry_point", "method", "module", "family", "finish_reason"}
_TRIMMED |= {"question", "problem", "answer", "expected", "answerKey", "choices", "options"}
_SAMPLES = ("solution", "completion", "reply", "code")
_OF_TASKS = {"kind", "question", "problem", "prompt", "test_list"}
_COLUMNS = {*_NUMBERS, *_BOOLEANS, *_NESTED, *_KEYWORDS, *_TRIMMED, *_SAMPLES, "prompt", "test"}
_BY_LETTERS = {name.replace("_", "").lower(): name for name in _COLUMNS}
_OPTION = re.compile(r"(?:(?:option|choice)_?|(?=\D))([a-j\d])")
_NO_NUMBER = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-"}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '\xa0\u202f])\d{3}(?:\1\d{3})*((?!\1)[.,]\d+)?")
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
# What a spreadsheet makes of "- 5 apples", 1/2 and 123456789012.
_REWRITTEN = re.compile(
    r"(?P<formula>#(?:NAME\?|N/A|(?:VALUE|REF|NUM|NULL|DIV/0|ERROR|SPILL)!)|Err:5\d\d)"
    rf"|(?P<date>\d\d?-{_MONTH}|{_MONTH}-\d\d)"
    r"|(?P<number>-?\d[.,]\d{5}E\+[1-9]\d+)"
)
_LOOKS = {"formula": "a formula's error", "date": "a date", "number": "a rounded number"}
_GRADED = {*_SAMPLES, "answer", "hidden"}
_MAX_TITLE_LINES = 50
_EXCEL_CELL_CHARACTERS = 32_767

_log = logging.getLogger("ksweep")


def csv_rows(path: Path, lines: Iterator[tuple[int, str]]) -> Iterator[Record]:
    start, delimiter, header = _header(path, lines)
    names = _field_names(f"{path}, line {start}", header)
    is_padded = header[-1].startswith(" ") and not header[0].startswith(" ")
    csv.field_size_limit(sys.maxsize)
    reader = csv.reader((line for _, line in lines), delimiter=delimiter, strict=True)
    place = f"{path}, line {start + 1}"
    try:
        for cells in reader:
            # Joined files repeat the header, and its first cell may have a byte order mark.
            is_header = cells[1:] == header[1:] and _name(cells[0]) == _name(header[0])
            if any(map(str.strip, cells)) and not is_header:
                _check_shape(place, names, cells, is_padded)
                yield _record(place, dict(zip(names, cells, strict=False)), delimiter)
            place = f"{path}, line {start + reader.line_num + 1}"
    except csv.Error as error:
        raise InputError(
            f"{place}: this row is not valid CSV ({error}). The file may be cut short. If not, "
            'put the cell in quotes, and write each quote inside it as "".'
        ) from None


def _header(path: Path, lines: Iterator[tuple[int, str]]) -> tuple[int, str, list[str]]:
    """The first line that names two known columns. A title or a note may stand above it."""
    delimiters = ",;\t|"
    for number, line in islice(lines, _MAX_TITLE_LINES):
        if declared := re.match(r'"?sep=(.)', line):
            delimiters = declared[1]
        for delimiter in delimiters:
            with suppress(csv.Error, ValueError):
                cells = next(csv.reader([line], delimiter=delimiter))
                if len(_COLUMNS.intersection(map(_name, cells))) > 1:
                    return number, delimiter, cells
    raise InputError(
        f"{path} is neither JSON nor CSV with a header that names its columns. Samples need "
        "task_id and one of solution, completion or reply. The simplest tasks need question and "
        "answer."
    )


def _name(heading: str) -> str:
    words = re.findall(r"[^\W_]+", heading.lower())
    return _BY_LETTERS.get("".join(words), "_".join(words))


def _field_names(place: str, header: list[str]) -> list[str]:
    names = [*map(_name, header)]
    while not names[-1]:
        names.pop()
    for name in (name for name in names if name in _COLUMNS and names.count(name) > 1):
        raise InputError(f"{place}: two columns are named {name}. Rename or remove one.")
    given, aliases = {*names}, {}
    if "kind" in given:
        aliases = {"question": "prompt", "expected": "hidden", "answer": "hidden"}
    elif given & {"answer", "expected"} and not given & {"entry_point", "args", "stdin"}:
        aliases = {"prompt": "question", "expected": "answer"}
    # Beside a sample, "id" may well be the row's number.
    if given & _OF_TASKS and not given & {"completion", "reply"}:
        aliases["id"] = "task_id"
    return [name if aliases.get(name) in names else aliases.get(name, name) for name in names]


def _check_shape(place: str, names: list[str], cells: list[str], is_padded: bool) -> None:
    if len(cells) == 1 or any(map(str.strip, cells[len(names) :])):
        raise InputError(
            f"{place}: the header names {len(names)} columns, and this row has {len(cells)}. Put "
            "a cell that holds a separator or a line break in quotes, or remove the row."
        )
    for name, cell in zip(names, cells, strict=False):
        if is_padded and re.match("(  )* [^ ]" if name in _SAMPLES else ' "', cell):
            raise InputError(
                f'{place}: the space that opens "{name}" may or may not be part of it. Remove the '
                "spaces after the separators, in the header too."
            )
        if len(cell) == _EXCEL_CELL_CHARACTERS:
            _log.warning('%s: "%s" is as long as an Excel cell can be. Was it cut?', place, name)
        if name in _GRADED and (found := _REWRITTEN.fullmatch(cell)):
            _log.warning(
                '%s: "%s" is %s, which looks like %s. If a spreadsheet changed it, import the '
                "column as text and save the file again.",
                *(place, name, cell, _LOOKS[str(found.lastgroup)]),
            )


def _record(place: str, cells: dict[str, str], delimiter: str) -> Record:
    values = {name: _value(place, name, cell, delimiter) for name, cell in cells.items() if name}
    if values.get("kind") == "answer" and (answer := cells.get("hidden", "").strip()):
        # [0, 1] and {1, 2} are answers here, not lists of cases.
        values["hidden"] = values["hidden"] if re.search("['\"]", answer) else [answer]
    if (forms := [name for name in _SAMPLES if name in cells]) and not any(map(values.get, forms)):
        values[forms[0]] = cells[forms[0]]  # The model gave nothing, and that is a draw too.
    if not forms and values.get("question", "") is None and not values.get("problem"):
        raise InputError(f'{place}: "question" is empty. Fill it in, or remove the row.')
    options = {found[1].upper(): values[n] for n in values if (found := _OPTION.fullmatch(n))}
    if sum(map(bool, options.values())) > 1:
        values.setdefault("choices", options)
    return Record(place, values)


def _value(place: str, name: str, cell: str, delimiter: str) -> Any:
    """A cell that is not what its column needs stays text, for the field's reader to refuse."""
    if not (text := cell.strip()):
        return None
    if name in _NUMBERS:
        return None if text.lower() in _NO_NUMBER else _number(place, name, text, delimiter)
    if name in ("answer", "hidden") and delimiter == ";" and re.fullmatch(r"-?[\d.]+,\d+", text):
        number = text.replace(".", "").replace(",", ".")
        raise _ambiguous(place, name, text, number, f"the list {text.replace(',', ', ')}")
    if name in _BOOLEANS:
        return {"true": True, "1": True, "false": False, "0": False}.get(text.lower(), text)
    if name in _NESTED:
        value = _nested(text)
        is_one_case = name in _CASES and type(value) is not list and not text.startswith("[")
        return [value] if is_one_case else value
    return text.lower() if name in _KEYWORDS else text if name in _TRIMMED else cell


def _number(place: str, name: str, text: str, delimiter: str) -> object:
    digits = text.replace("\u2212", "-")
    if grouped := _GROUPED.fullmatch(digits):
        # Spreadsheets separate with semicolons where the comma is the decimal mark.
        mark, thousands = grouped[1], "." if delimiter == ";" else ","
        is_grouped = mark not in ".," or text.count(mark) > 1 or grouped[2]
        if is_grouped or (name in _COUNTS and (mark == thousands or not text.endswith("000"))):
            digits = digits.replace(mark, "")
        elif name in _COUNTS or mark == thousands == ",":
            raise _ambiguous(place, name, text, text.replace(mark, ""), f"{_decimal(digits):g}")
    with suppress(ValueError):
        return _decimal(digits) if digits.strip("+-0123456789") else int(digits)
    return text


def _decimal(text: str) -> float:
    return float(text.replace(",", "."))


def _ambiguous(place: str, name: str, text: str, one: str, other: str) -> InputError:
    return InputError(f'{place}: "{name}" is {text}, which may be {one} or {other}. Write which.')


def _nested(text: str) -> Any:
    """JSON, or a list or a dict as Python or numpy prints it."""
    with suppress(ValueError, RecursionError):
        if text.startswith(("[", "{", '"')):
            return DECODER.decode(text)
    with (
        suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        if PRINTED_LIST.fullmatch(text):  # numpy prints no commas, and Python would join the items.
            return [ast.literal_eval(each[0]) for each in QUOTED.finditer(text)]
        if text.startswith(("[", "{")):
            return ast.literal_eval(text)
    return text
