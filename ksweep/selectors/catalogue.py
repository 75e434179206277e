"""Selectors by key, with what each needs and how it is scored."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from ksweep._errors import InputError
from ksweep.selectors import consensus
from ksweep.selectors.agreement import agreement
from ksweep.selectors.evidence import Evidence, Flags
from ksweep.selectors.first_passing import first_passing
from ksweep.selectors.oracle import oracle

PROGRAMS, DIRECT, VISIBLE, OUTPUTS = "programs", "direct", "visible", "outputs"

_CONSENSUS = re.compile(r"consensus_(arms_)?([1-9]\d{0,8})|consensus_share_(\d{1,3}(?:\.\d{1,6})?)")


@dataclass(frozen=True)
class Selector:
    key: str
    needs: tuple[str, ...]
    pick: Callable[[Evidence], int | None] | None = None
    pick_knowing_verdicts: Callable[[Evidence, Flags], int | None] | None = None
    is_uniform: bool = False
    uses_direct: bool = True  # On abstaining, the direct answer stands.
    keeps_direct: bool = False  # Even on committing.

    @property
    def deployable(self) -> bool:
        return self.pick_knowing_verdicts is None


_NAMED = {
    selector.key: selector
    for selector in (
        Selector("direct", (DIRECT,)),
        Selector("random", (PROGRAMS,), is_uniform=True),
        Selector("first_passing", (PROGRAMS, VISIBLE), first_passing),
        Selector("majority", (PROGRAMS, OUTPUTS), partial(consensus.by_members, least=1)),
        Selector("agreement", (PROGRAMS, OUTPUTS, DIRECT), agreement, keeps_direct=True),
        Selector("oracle_programs", (PROGRAMS,), pick_knowing_verdicts=oracle, uses_direct=False),
        Selector("oracle", (), pick_knowing_verdicts=oracle),
    )
}
_LEADING = ("direct", "random", "first_passing", "majority")
_USUAL_CONSENSUS = (
    *("consensus_2", "consensus_3", "consensus_arms_2", "consensus_arms_3", "consensus_share_50"),
)
_CLOSING = ("agreement", "oracle_programs", "oracle")


def selector_for(key: str) -> Selector:
    if key in _NAMED:
        return _NAMED[key]
    match = _CONSENSUS.fullmatch(key)
    if match is None or (match[3] and not 0 < Fraction(match[3]) <= 100):
        raise InputError(
            f"--selector: there is no {key}. Use consensus_M, consensus_arms_M (M from 1), "
            f"consensus_share_P (P up to 100), or one of {', '.join(_NAMED)}."
        )
    if match[3]:
        pick = partial(consensus.by_share, percent=Fraction(match[3]))
    else:
        pick = partial(consensus.by_arms if match[1] else consensus.by_members, least=int(match[2]))
    return Selector(key, (PROGRAMS, OUTPUTS), pick)


def usual_selectors(more: Sequence[str] = ()) -> list[Selector]:
    added = [key for key in more if key not in _CLOSING]
    return [*map(selector_for, dict.fromkeys([*_LEADING, *_USUAL_CONSENSUS, *added, *_CLOSING]))]
