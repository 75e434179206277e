"""Rules that pick one candidate a task, or abstain. Pure functions on arrays."""
