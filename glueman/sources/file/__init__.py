"""The `file` kind of source: the files that match a pattern."""
