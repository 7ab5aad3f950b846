"""`build --changed`. Every build records what each node was made from, in the target itself."""
