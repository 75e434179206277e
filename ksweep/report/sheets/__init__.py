"""The tables of a report, defined once for the terminal, the page, Markdown and CSV."""
