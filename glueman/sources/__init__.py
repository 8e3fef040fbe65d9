"""Get data from programs, files and remote servers: running, timeouts, caching and scheduling."""
