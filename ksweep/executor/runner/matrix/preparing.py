"""From tests' source to the steps that each program is put through.

It parses what a model wrote, so it runs in a process of its own. It runs none of it.
"""

import builtins
import marshal
from types import CodeType
from typing import Any

from .cells import Layout
from .probing import Arguments, probes_from

OUTPUT_OF = "__output_of__"  # Stands, in a test, for a call whose output is already known.
MODEL_TEST_FILE = "<model's test>"

_BUILTINS = frozenset(vars(builtins))


def prepare(
    callee: str, tests: list[str], examples: list[str], probes: int, seed: int
) -> tuple[int, int, int, bytes]:
    """A layout, and the steps. `examples` only lend their inputs to the probes."""
    finder = _Inputs(callee)
    compiled = [*map(finder.compiled, tests)]
    given = [*finder.codes]
    for example in examples:
        finder.compiled(example)
    varied = probes_from(finder.literals, probes, seed)
    steps = given, compiled, _compile(callee, "eval"), [*map(marshal.dumps, varied)]
    return *Layout(len(given), len(tests), len(varied)), marshal.dumps(steps)


def _compile(source: Any, mode: str) -> CodeType:
    code: CodeType = compile(source, MODEL_TEST_FILE, mode, dont_inherit=True)
    return code


class _Inputs:
    """Gathers the calls of the entry point that stand by themselves."""

    def __init__(self, callee: str) -> None:
        import ast  # Every candidate would pay for it, were it in the fork server.

        self._ast: Any = ast
        self._callee = callee
        self._names = _BUILTINS | {callee.partition("(")[0]}
        self._numbers: dict[str, int] = {}
        self.codes: list[CodeType] = []
        self.literals: list[Arguments] = []

    def compiled(self, source: str) -> tuple[CodeType, bool] | None:
        """With whether it is a lone assertion. None: it is not Python, and fails for all."""
        ast = self._ast
        try:
            tree = ast.parse(source.strip("\n") if "\n" in source.strip() else source.strip())
            is_lone = len(tree.body) == 1 and isinstance(tree.body[0], ast.Assert)
            self._visit(tree, replaces=is_lone)
            return _compile(tree, "exec"), is_lone
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None

    def _visit(self, parent: Any, replaces: bool) -> None:
        ast = self._ast
        for node in ast.iter_child_nodes(parent):
            if not (isinstance(node, ast.Call) and self._is_input(node)):
                self._visit(node, replaces)
                continue
            number = self._number_of(node)
            if replaces:
                node.func = ast.copy_location(ast.Name(OUTPUT_OF, ast.Load()), node)
                node.args, node.keywords = [ast.copy_location(ast.Constant(number), node)], []

    def _is_input(self, call: Any) -> bool:
        ast, callee = self._ast, call.func
        if (callee.id if isinstance(callee, ast.Name) else ast.unparse(callee)) != self._callee:
            return False
        return all(node.id in self._names for node in ast.walk(call) if isinstance(node, ast.Name))

    def _number_of(self, call: Any) -> int:
        ast = self._ast
        try:
            arguments = tuple(map(ast.literal_eval, call.args))
            key = ast.dump(call) if call.keywords else repr(arguments)
            self.literals += [] if call.keywords else [arguments]
        except (ValueError, TypeError):
            key = ast.dump(call)
        if key not in self._numbers:
            self.codes.append(_compile(ast.Expression(call), "eval"))
            self._numbers[key] = len(self._numbers)
        return self._numbers[key]
