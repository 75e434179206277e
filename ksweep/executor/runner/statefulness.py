"""Whether source may leave anything behind in the interpreter that ran it.

A wrong "yes" only costs a fork, so this errs that way.
"""

import re

_STATELESS_MODULES = frozenset(
    (
        *("__future__", "bisect", "collections", "copy", "dataclasses", "enum", "fractions"),
        *("functools", "heapq", "itertools", "json", "math", "operator", "re", "statistics"),
        *("string", "typing"),
        "random",  # Seeded again for every case.
    )
)
_IMPORT = re.compile(r"\bfrom +([\w.]+) +import\b|\bimport\b([^\n;#]*)")
_REACHES_OUT = re.compile(r"\b(open|exec|eval|exit|quit|__import__|__builtins__)\b")


def may_leave_state(source: str) -> bool:
    for origin, listed in _IMPORT.findall(source):
        for module in [origin] if origin else listed.split(","):
            if module.strip().partition(" ")[0].partition(".")[0] not in _STATELESS_MODULES:
                return True
    return bool(_REACHES_OUT.search(source))
