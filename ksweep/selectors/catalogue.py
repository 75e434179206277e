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
from ksweep.selectors.first_passing import each_first_passing, first_passing
from ksweep.selectors.oracle import oracle
from ksweep.selectors.subsets import Positions, Subsets

PROGRAMS, DIRECT, VISIBLE, OUTPUTS = "programs", "direct", "visible", "outputs"

_EVIDENCE = {
    VISIBLE: "visible cases",
    OUTPUTS: "outputs",
    DIRECT: "direct answer",
}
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
    stops_at_pick: bool = False  # It looks at no candidate after its pick.
    # `pick` for many subsets at once. Optional: it only makes curves faster.
    pick_each: Callable[[Subsets], Positions] | None = None

    @property
    def deployable(self) -> bool:
        return self.pick_knowing_verdicts is None

    @property
    def evidence(self) -> list[str]:
        """What it looks at. Eligibility rests on the visible cases, where there are any."""
        if not self.deployable:
            return [_EVIDENCE[VISIBLE], "hidden verdicts"]
        used = {*self.needs, VISIBLE} if OUTPUTS in self.needs else self.needs
        return [words for need, words in _EVIDENCE.items() if need in used]


def _consensus(
    key: str, pick: Callable[..., int | None], each: Callable[..., Positions], **bar: object
) -> Selector:
    return Selector(key, (PROGRAMS, OUTPUTS), partial(pick, **bar), pick_each=partial(each, **bar))


_NAMED = {
    selector.key: selector
    for selector in (
        Selector("direct", (DIRECT,)),
        Selector("random", (PROGRAMS,), is_uniform=True),
        Selector(
            "first_passing",
            (PROGRAMS, VISIBLE),
            first_passing,
            stops_at_pick=True,
            pick_each=each_first_passing,
        ),
        _consensus("majority", consensus.by_members, consensus.each_by_members, least=1),
        Selector(
            "agreement",
            (PROGRAMS, OUTPUTS, DIRECT),
            agreement,
            keeps_direct=True,
            stops_at_pick=True,
        ),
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
        percent = Fraction(match[3])
        return _consensus(key, consensus.by_share, consensus.each_by_share, percent=percent)
    if match[1]:
        return _consensus(key, consensus.by_arms, consensus.each_by_arms, least=int(match[2]))
    return _consensus(key, consensus.by_members, consensus.each_by_members, least=int(match[2]))


def usual_selectors(more: Sequence[str] = ()) -> list[Selector]:
    added = [key for key in more if key not in _CLOSING]
    return [*map(selector_for, dict.fromkeys([*_LEADING, *_USUAL_CONSENSUS, *added, *_CLOSING]))]
