"""Runs statements: control flow, changes to rows, and definitions."""
