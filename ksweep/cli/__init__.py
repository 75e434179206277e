"""The `ksweep` command."""
