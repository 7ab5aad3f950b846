"""Reads a project folder: YAML, SQL and profiles become the types of `spec`."""
