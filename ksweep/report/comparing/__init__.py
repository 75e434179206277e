"""Holding two runs against each other, and against their own noise."""
