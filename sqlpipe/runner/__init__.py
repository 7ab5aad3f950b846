"""Runs graphs of steps, and remembers what happened."""
