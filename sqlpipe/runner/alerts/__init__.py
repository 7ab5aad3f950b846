"""Alerts: `rules` decides what is worth saying, `outbox` keeps it until it is heard, and `channels` sends it."""
