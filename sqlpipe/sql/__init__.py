"""SQL as text: templates, values, and the statements of the write path."""
