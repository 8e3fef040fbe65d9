"""The proxy that caches one source's output. Start reading at proxy.py."""
