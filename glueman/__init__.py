"""GLUEMan: load, validate, query and render GLUE 2.0 data. docs/python.md describes this interface."""

# The imports are lazy because the builtin providers run inside this package, and do not need the model.
lazy from glueman.api import embed, linked, load, match, query, render, validate
lazy from glueman.model.entity import Entity
lazy from glueman.model.errors import GluemanError
lazy from glueman.model.findings import Finding
lazy from glueman.snapshot.snapshot import Snapshot

__all__ = [
    "Entity",
    "Finding",
    "GluemanError",
    "Snapshot",
    "embed",
    "linked",
    "load",
    "match",
    "query",
    "render",
    "validate",
]
