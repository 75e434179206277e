"""From verdicts to figures. No I/O."""
