"""Frozen types, protocols and errors: the vocabulary that every other layer shares."""
