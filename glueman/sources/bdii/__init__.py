"""Run the static LDIF files, provider scripts and plugins of a BDII unmodified.

Static files and provider scripts are the base sources, which supply entries (script_output.py). Plugins print change
records (changes.py), which are applied to those entries line by line (editing.py). An edited entry is then parsed
again, so that each value and finding is attributed to the source of its line (attribution.py). composition.py combines
these steps, and provider.py discovers and schedules the sources.
"""
