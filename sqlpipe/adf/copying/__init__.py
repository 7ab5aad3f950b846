"""The parts of a Copy: its settings, its rows, and their two kinds of sink."""
