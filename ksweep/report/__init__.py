"""Reading a run folder into a report, and showing or exporting it."""
