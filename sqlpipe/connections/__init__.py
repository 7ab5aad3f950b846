"""One module for each system that holds data, behind the interfaces of `base` and `session`."""
