"""Synchronize external LDAP servers and SQL databases with a snapshot.

A `Publisher` performs sync runs against one target. A run compares the desired data with the target's actual data and
sends the differences. Two rules limit what it changes:

- Ownership. Each kind of target records what this owner wrote, and a run changes and deletes nothing else.
  `owners.py` explains how an owner is named.
- Retention. An ownership record also names the sources of the data. While one of them is unavailable, the data stays.

A full run reads the whole target. An incremental run assumes that the target is as the previous run left it, and
handles only the entities that changed. If that assumption fails, the target raises `FullSyncRequiredError`.
"""
