"""The GLUE 2.0 conceptual model and the finding codes, as data."""
