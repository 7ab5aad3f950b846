"""Rewrites an export's JSON as the trees that YAML with `compat: adf` gives, with its expressions kept."""
