"""Remote sources. Start reading at provider.py for fetching, and at ownership_filter.py for ID ownership."""
