"""Requests to web services: what the `web` activity and REST connections share."""
