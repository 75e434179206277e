"""All of a report's tables."""

from ksweep.analysis.results import Report
from ksweep.report.sheets import arms, ceilings, selectors
from ksweep.report.sheets.sheet import Sheet


def sheets_of(report: Report) -> dict[str, Sheet]:
    """Those that have something to say, by name, in reading order."""
    makers = (*selectors.LEADING, *ceilings.SHEETS, *selectors.SHEETS, *arms.SHEETS)
    sheets = (make(report) for make in makers) if report.tasks else ()
    return {sheet.name: sheet for sheet in sheets if sheet and sheet.rows}
