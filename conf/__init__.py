"""The demo site and example configurations."""
