"""Triggers: when each is due, and the tick that starts their runs."""
