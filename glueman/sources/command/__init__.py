"""The `command` and `builtin` kinds of source: a program that prints its data."""
