"""The report's figures as answers: which selector, at what k, and is a second arm worth it."""

from collections.abc import Iterator

from ksweep.analysis.arm_results import Pairing, Premium
from ksweep.analysis.decision import FAILED, MET, TIE, Decision, name_of
from ksweep.analysis.intervals import BETTER, UNDECIDED, WORSE, Difference
from ksweep.analysis.results import Remark, Report
from ksweep.analysis.selector_results import Choice
from ksweep.report.words import gap, several, share, some, span

TITLES = {
    "study": "Stated comparison",
    "selector": "Which selector?",
    "k": "At what k?",
    "ceiling": "How much is left?",
    "second_arm": "A second arm?",
    "resolution": "How sure?",
}
FEW_TASKS, FEW_FAMILIES = 30, 10
NEARLY_ALL = 0.9

_BASELINES = {"direct": "the direct answer", "random": "a random pick"}
_OUTCOMES = {MET: "The rule is met", FAILED: "The rule is not met", TIE: "It is a tie"}


def conclusions(report: Report) -> list[Remark]:
    answers = {
        "study": _study(report),
        "selector": _selector(report),
        "k": _k(report),
        "ceiling": _ceiling(report),
        "second_arm": _second_arm(report),
        "resolution": _resolution(report),
    }
    return [Remark(key, text) for key, parts in answers.items() if (text := " ".join(parts))]


def warnings(report: Report) -> Iterator[Remark]:
    if 0 < report.tasks < FEW_TASKS:
        words = f"Only {several(report.tasks, 'task')}: under {FEW_TASKS}, every figure is rough."
        yield Remark("few_tasks", words, count=report.tasks)
    elif report.uncertainty and (families := report.uncertainty.clusters) < FEW_FAMILIES:
        words = f"The tasks fall into only {families} families, so the intervals are rough."
        yield Remark("few_families", words, count=families)
    rates = {
        n: a.pass_at_k[1] for n, a in report.arms.items() if a.pass_at_k and a.role != "direct"
    }
    if rates and rates[best := max(rates, key=rates.__getitem__)] > NEARLY_ALL - 1e-9:
        words = (
            f"Ceiling: one draw of {best} already solves {share(rates[best])} of the tasks, so they "
            "cannot show what more draws or arms add. A gain of 0 here says little."
        )
        yield Remark("ceiling", words, arm=best)


def _study(report: Report) -> Iterator[str]:
    if (study := report.study) is None:
        return
    if question := study.decision.stated.get("question"):
        yield question
    yield _decision(study.decision)
    if not report.complete:
        yield "This is provisional: the sweep is unfinished."
    if not study.stated_beforehand:
        yield "It was stated only after an earlier command had run in this folder."
    if study.amended:
        yield f"It was reworded later. By the new wording: {_decision(study.amended)}"
    if study.changes:
        yield f"Changed since it was stated: {' '.join(study.changes)}"


def _decision(decision: Decision) -> str:
    stated = decision.stated
    sides = f"{name_of(stated['challenger'])} against {name_of(stated['baseline'])}"
    if decision.difference is None or decision.outcome is None:
        return f"No outcome for {sides}: {decision.reason}."
    meaning = f" As stated: {decision.consequence.rstrip('.')}." if decision.consequence else ""
    return (
        f"{_OUTCOMES[decision.outcome]}: {sides} gives {gap(decision.difference)}, and the whole "
        f"interval had to lie above {stated['margin_points']:+g}.{meaning}"
    )


def _selector(report: Report) -> Iterator[str]:
    if not (choice := report.choice) or not (result := report.selectors[choice.selector]):
        return
    baseline = _BASELINES[choice.baseline]
    level = f"{share(result.accuracy)} ({span(result.interval)})"
    if not choice.leads.keys() - _BASELINES.keys() and choice.selector in _BASELINES:
        reason = report.reasons.get("selectors.first_passing", "")
        mend = " --visible can give them some." if "visible" in reason else ""
        yield f"None can choose, as {reason}.{mend} {baseline.capitalize()} gets {level}."
    elif choice.selector in _BASELINES:
        yield f"None beats {baseline}, which gets {level}."
    else:
        yield f"{choice.selector} does best, with {level}: {gap(choice.gain)} over {baseline}."
        if choice.gain.verdict != BETTER:
            yield "That gain is undecided."
        elif not choice.holds_for_best_of_tried:
            yield f"That gain is undecided once you allow for taking the best of {choice.tried}."
        else:
            yield "That gain is real."
        yield from _rivals(choice)


def _rivals(choice: Choice) -> Iterator[str]:
    close = {key: lead for key, lead in choice.leads.items() if lead.verdict == UNDECIDED}
    equal = [key for key, lead in close.items() if not lead.tasks_ahead + lead.tasks_behind]
    if equal:
        yield f"Level with it on every task: {some(equal)}."
    if (others := [key for key in close if key not in equal]) and choice.gain.verdict == BETTER:
        yield f"Its lead over {some(others)} is undecided."


def _k(report: Report) -> Iterator[str]:
    if not (choice := report.choice) or not report.curves or choice.k is None:
        return
    curve = report.curves.selectors[choice.selector]
    if (most := max(curve)) == 1:
        yield "Some task has only one program, so there is no curve. Draw more to learn that."
        return
    cost = report.curves.cost[choice.k]
    tokens = (
        f", for {cost.completion_tokens:,.0f} completion tokens" if cost.completion_tokens else ""
    )
    reached = f"k = {choice.k:,} gives {choice.selector} {share(curve[choice.k].accuracy)}{tokens}"
    if choice.peak_over_k:
        yield f"{reached}. Its peak, at {choice.peak_k:,}, adds {_judged(choice.peak_over_k)}."
    else:
        yield f"{reached}, its peak{' so far' if choice.k == most else ''}."
    yield from _trend(choice, [*curve][-2:])


def _judged(difference: Difference) -> str:
    return gap(difference) + (", which is undecided" if difference.verdict == UNDECIDED else "")


def _trend(choice: Choice, ks: list[int]) -> Iterator[str]:
    if (step := choice.last_step) and step.verdict != UNDECIDED:
        way = "still rises" if step.verdict == BETTER else "falls"
        yield f"From {ks[0]:,} to {ks[1]:,} it {way}: {gap(step)}."
    elif step and choice.k == ks[1]:
        yield f"Its last step, from {ks[0]:,}, is undecided: {gap(step)}."


def _ceiling(report: Report) -> Iterator[str]:
    if not report.pass_at_k or not (oracle := report.selectors["oracle"]):
        return
    if report.choice and (best := report.selectors[report.choice.selector]):
        left = 100 * (oracle.accuracy - best.accuracy)
        further = f"{left:.1f} points more" if left > 0.05 else "no more"
        yield f"The oracle, which cannot be deployed, gets {share(oracle.accuracy)}: {further}."
    if (most := max(report.pass_at_k)) > 1:
        yield (
            f"pass@k goes from {share(report.pass_at_k[1])} at k = 1 to "
            f"{share(report.pass_at_k[most])} at {most:,}."
        )
    else:
        yield f"pass@1 is {share(report.pass_at_k[1])}."
    if report.forecast:
        k, value = max(report.forecast.pass_at_k.items())
        yield f"The forecast for {k:,} is {share(value)}."


def _premium(against: Premium) -> str:
    verdict = {BETTER: "a real gain", WORSE: "a real loss", UNDECIDED: "undecided"}
    return (
        f"{gap(against.premium)} of coverage, with {100 * against.headroom:.1f} to be had: "
        f"{verdict[against.premium.verdict]}."
    )


def _second_arm(report: Report) -> Iterator[str]:
    mixed = [(n, p) for n, p in report.portfolios.items() if p and p.against and len(p.draws) > 1]
    for name, portfolio in mixed:
        arm, against = max(portfolio.against.items(), key=lambda item: item[1].alone)
        draws = sum(portfolio.draws.values())
        yield f"Portfolio {name} against {draws:,} draws of {arm} gives {_premium(against)}"
    if report.pairings and not mixed:
        yield _pairing(max(report.pairings, key=_promise), len(report.pairings))


def _promise(pairing: Pairing) -> tuple[float, int]:
    return pairing.against.premium.difference if pairing.against else -1.0, pairing.other_adds


def _pairing(pairing: Pairing, tried: int) -> str:
    other = pairing.other + (f" (the best of {tried} others)" if tried > 1 else "")
    if pairing.against and pairing.draws:
        return (
            f"Giving half of {pairing.arm}'s {pairing.draws:,} draws to {other} gives "
            f"{_premium(pairing.against)}"
        )
    return (
        f"{other} solves {several(pairing.other_adds, 'task')} that {pairing.arm} misses. A second "
        f"draw of {pairing.arm} might do as much, and there is none to compare with: undecided."
    )


def _resolution(report: Report) -> Iterator[str]:
    if (uncertainty := report.uncertainty) is None:
        return
    tasks = several(report.tasks, "task")
    if uncertainty.clusters < report.tasks:
        tasks += f" in {uncertainty.clusters:,} families"
    if uncertainty.smallest_gap is None:
        yield f"With {tasks}, no gap can be resolved."
    else:
        yield f"With {tasks}, a selector must lead by {100 * uncertainty.smallest_gap:.1f} points"
        yield "to be told from another, even if it never loses a task."
    if (choice := report.choice) and choice.selector != choice.baseline:
        yield f"The gain above had to exceed {100 * choice.gain.resolvable:.1f}."
    yield "Ranges are 95% intervals over tasks, paired for differences."
