"""I/O and concurrency primitives shared by sources, publishers, the server and the CLI. None knows the GLUE model."""
