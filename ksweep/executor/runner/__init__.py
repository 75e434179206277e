"""The code that lives inside a sandbox.

It is loaded there as the top-level package `ksweep_runner`, so it imports only itself
(relatively), the standard library and msgpack.
"""
