"""MongoDB, as a source and a destination."""
