"""Compiling and running a program, under the rules of `--restricted` where they apply."""

import builtins
import marshal
import random
import sys
from types import CodeType
from typing import Any

PROGRAM_FILE = "<program>"

RESTRICTED_BUILTINS = {
    name: getattr(builtins, name)
    for name in (
        *("abs", "all", "any", "bool", "dict", "enumerate", "filter", "float", "int", "len"),
        *("list", "map", "max", "min", "range", "reversed", "round", "set", "sorted", "str"),
        *("sum", "tuple", "zip"),
        "__import__",  # Import statements need it. A program cannot name it.
    )
}
_RECURSION_LIMIT = 1012  # A script's usual 1,000, after our own frames.
_ALLOWED_IMPORTS = {"re", "math", "collections.Counter", "collections.defaultdict"}
_IDENTIFIER_FIELDS = ("id", "attr", "name", "arg", "asname", "rest", "names", "kwd_attrs")


class RestrictedError(Exception):
    """The program breaks a rule of `--restricted`."""


def compile_program(text: str, prefix: str, restricted: bool) -> tuple[CodeType | None, CodeType]:
    """Compiles `prefix + text`.

    When restricted, the prefix's own finished statements come back apart from the rest,
    because the rules bind the model's code alone.
    """
    if not restricted:
        return None, compile(prefix + text, PROGRAM_FILE, "exec", dont_inherit=True)

    import ast

    prefix_lines = prefix.count("\n")
    statements = ast.parse(prefix + text, PROGRAM_FILE).body
    given = [node for node in statements if (node.end_lineno or 0) <= prefix_lines]
    parts = [ast.Module(body, []) for body in (given, statements[len(given) :])]
    for node in ast.walk(parts[1]):
        if getattr(node, "lineno", 0) > prefix_lines:
            _check_restrictions(node)
    first, second = (compile(part, PROGRAM_FILE, "exec", dont_inherit=True) for part in parts)
    return first, second


def execute(
    namespace: dict[str, Any],
    entry_point: str,
    helpers: bytes | None,
    prefix: str,
    program: str | bytes,
    restricted: bool,
    seed: int,
) -> None:
    """Bytes are marshalled code from the judge."""
    sys.setrecursionlimit(_RECURSION_LIMIT)
    random.seed(seed)
    if isinstance(program, bytes):
        given, code = marshal.loads(program)
    else:
        given, code = compile_program(program, prefix, restricted)
    if helpers is not None:
        exec(marshal.loads(helpers), namespace)
        namespace.pop(entry_point, None)
    if given is not None:
        exec(given, namespace)
    if restricted:
        namespace["__builtins__"] = dict(RESTRICTED_BUILTINS)
    exec(code, namespace)


def call_through(adapter: CodeType, program: dict[str, Any], arguments: list[Any]) -> object:
    namespace: dict[str, Any] = {}
    exec(adapter, namespace)
    return namespace["call"](program, *arguments)


def _check_restrictions(node: Any) -> None:
    kind = type(node).__name__
    if kind in ("Import", "ImportFrom"):
        parent = f"{'.' * node.level}{node.module or ''}." if kind == "ImportFrom" else ""
        for alias in node.names:
            if parent + alias.name not in _ALLOWED_IMPORTS:
                raise RestrictedError(f"--restricted forbids importing {parent}{alias.name}")
    for field in _IDENTIFIER_FIELDS:
        value = getattr(node, field, None)
        for name in value if isinstance(value, list) else [value]:
            if isinstance(name, str) and name.startswith("__"):
                raise RestrictedError(f"--restricted forbids the name {name}")
