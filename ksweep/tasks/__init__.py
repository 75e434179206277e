"""Tasks, samples and verdicts, and the readers of the files that hold them."""
