"""Publishing to an SQL database."""
