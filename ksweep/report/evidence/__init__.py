"""Freezing a run for publication, and checking a frozen one."""
