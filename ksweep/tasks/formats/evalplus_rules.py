"""What EvalPlus 0.3 knows of single tasks and its files do not say."""

import re

# JSON lost these MBPP+ tasks' types. Each key restores the arguments `a`, given `tuples(value,
# *depths)`, which turns the lists at those depths into tuples.
_ARGUMENTS = {
    "tuples(a, 1)": "2 116 132 143 222 261 273 394 399 421 424 429 470 560 579 596 616 630 726 740 "
    "744 809",
    "tuples(a, 2)": "63 64 70 94 120 237 272 299 400 409 417 438 473 614 780",
    "tuples(a, 1, 2)": "259 278 401 445",
    "tuples(a, *range(99))": "580 615 791",
    "[tuples(a[0], 1), *a[1:]]": "75 413 444 753",
    "[tuple(a[0]), *a[1:]]": "250 307 405 446 617 720 763 808",
    "[a[0], tuple(a[1])]": "106 750",
    "[{key: tuple(each) for key, each in a[0].items()}, *a[1:]]": "722",
    "[[set(each) if each and isinstance(each, list) else {} for each in a[0]]]": "115",
    "[float(a[0]), complex(a[1])]": "124",
    "[complex(a[0])]": "252",
}
_RESTORING = {number: rule for rule, numbers in _ARGUMENTS.items() for number in numbers.split()}
_MAY_RETURN_A_MATCH = ("check_str", "text_match_three", "text_starta_endb")
_ADAPTER = """
def tuples(value, *depths):
    if not isinstance(value, list) or max(depths) < 0:
        return value
    inner = [tuples(each, *[depth - 1 for depth in depths]) for each in value]
    return tuple(inner) if 0 in depths else inner

def call(program, *a):
    if {name!r} not in program:
        raise NameError("the program does not define {name}")
    a = list(a)
    output = program[{name!r}](*{arguments})
    return {output}
"""

_SAME_SET = (
    *("similar_elements", "find_char_long", "common_in_nested_lists", "extract_singly"),
    *("larg_nnum", "intersection_array", "find_dissimilar", "Diff"),
)
_OUTPUTS = {
    **dict.fromkeys(_SAME_SET, "set(output)"),
    **dict.fromkeys(_MAY_RETURN_A_MATCH, "output if type(output) is bool else output is not None"),
}
# Where the task's wording allows a second reading, EvalPlus accepts that too.
_MBPP_CHECKS = {
    "are_equivalent": "True",
    "sum_div": "output in (expected, 0)",
    "surface_Area": "output == expected or abs(output - round(given[0] ** 2 + "
    "given[0] * math.sqrt(given[0] ** 2 + 4 * given[1] ** 2))) <= {0}",
    "digit_distance_nums": "output in (expected, sum(abs(int(x) - int(y)) for x, y in "
    "itertools.zip_longest(str(given[0])[::-1], str(given[1])[::-1], fillvalue=0)))",
}
_IS_A_ROOT = "abs(sum(each * math.pow(output, n) for n, each in enumerate(given[0]))) <= {0}"


def _mbpp_number(task_id: str) -> str | None:
    match = re.fullmatch(r"Mbpp/(\d+)", task_id, re.IGNORECASE)
    return match[1] if match else None


def adapter_for(task_id: str, name: str) -> str | None:
    number = _mbpp_number(task_id)
    output = _OUTPUTS.get(name) if number else None
    if number not in _RESTORING and output is None:
        return None
    output = output or "output"
    return _ADAPTER.format(name=name, arguments=_RESTORING.get(number or "", "a"), output=output)


def checker_for(task_id: str, name: str, tolerance: float) -> str | None:
    checks = _MBPP_CHECKS if _mbpp_number(task_id) else {"find_zero": _IS_A_ROOT}
    if name not in checks:
        return None
    check = checks[name].format(tolerance)
    return f"import itertools, math\ndef check(given, expected, output):\n    return {check}\n"
