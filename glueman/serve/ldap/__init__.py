"""A read-only LDAPv3 server for the snapshot. Only listener.py performs I/O.

A request passes through listener.py (framing and scheduling), session.py (operations), searching.py (scopes),
filters.py (filter evaluation) and encoding.py (result entries). For each new snapshot, directory_manager.py calls
updating.py to derive the next `Directory`.

Throughout the package, a `key` is a DN as normalized by `normalize_dn`.
"""
