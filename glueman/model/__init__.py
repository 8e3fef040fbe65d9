"""The GLUE 2.0 model, loaded from schema/, with its value types, entities and findings."""
