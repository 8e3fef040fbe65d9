"""Readers and writers of document formats. Each format is a `Format` object, which registry.py looks up."""
