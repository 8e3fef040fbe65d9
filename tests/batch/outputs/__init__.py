"""Builders and samples of the output of each batch system."""
