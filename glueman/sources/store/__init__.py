"""Persistent storage of run records and outputs, in state_dir or in PostgreSQL."""
