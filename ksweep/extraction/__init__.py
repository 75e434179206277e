"""From a reply to a program or an answer: pure text functions."""
