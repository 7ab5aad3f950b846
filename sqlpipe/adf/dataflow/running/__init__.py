"""Runs a compiled flow: opens its sources, and writes its sinks."""
