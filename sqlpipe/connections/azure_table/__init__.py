"""Azure Table Storage as a source and a destination."""
