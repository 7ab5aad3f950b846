"""The one write path: stage, audit, publish."""
