"""Each module here is one table of docs/performance.md."""
