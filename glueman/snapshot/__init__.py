"""Snapshots: the merged and indexed data of all sources, with queries and views. `build` has the overview."""
