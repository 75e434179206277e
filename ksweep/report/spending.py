"""What each arm's attempts took in tokens and money. What is not known is never taken as 0."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Mapping

from ksweep.analysis.results import ArmResult
from ksweep.report.census import Part
from ksweep.store.reader import Reader

_TOKENS = ("prompt_tokens", "completion_tokens")


def with_spending(
    arms: Mapping[str, ArmResult], reader: Reader, part: Part, attempts: Mapping[str, int]
) -> tuple[dict[str, ArmResult], dict[str, str], list[str]]:
    """The arms, the reasons for what is unknown, and notes. `attempts` counts each arm's."""
    sums: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for task in reader.plan.tasks:
        for usage in part.within(reader.usage(task)):
            counts = sums[usage.arm]
            for name in _TOKENS:
                if (tokens := getattr(usage, name)) is not None:
                    counts[name] += tokens
                    counts[f"with {name}"] += 1
            counts["with truncated"] += usage.finish_reason is not None
            counts["truncated"] += usage.finish_reason == "length"
            counts["cut"] += bool(usage.prompt_looks_cut)
    results, reasons, notes = {}, {}, []
    for name, arm in arms.items():
        counts, total = sums[name], attempts.get(name, 0)
        known = {}
        for field in (*_TOKENS, "truncated"):
            if lacking := total - counts[f"with {field}"]:
                reasons[f"arms.{name}.{field}"] = f"{lacking} of {total} attempts do not say"
            else:
                known[field] = counts[field]
        price = reader.plan.orders[name].price if name in reader.plan.orders else None
        cost = None
        if price and known.keys() >= {*_TOKENS}:
            cost = price.of(*(known[field] for field in _TOKENS))
        else:
            reasons[f"arms.{name}.cost"] = "its tokens are unknown" if price else "it has no price"
        results[name] = dataclasses.replace(arm, attempts=total, cost=cost, **known)  # type: ignore[arg-type]
        if counts["truncated"]:
            notes.append(
                f"Arm {name}: {counts['truncated']:,} of {total:,} replies were truncated at the "
                "token limit. They count as they are."
            )
        if counts["cut"]:
            notes.append(
                f"Arm {name}: by its token counts, the server may have cut {counts['cut']:,} "
                "prompts short. Check its context size before you trust this arm."
            )
    return results, reasons, notes
