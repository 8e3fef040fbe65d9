"""The LDAP protocol, shared by the server, remote sources, the publisher and the LDIF format.

`ber`, `protocol` and `messages` are the wire format, and `url`, `search` and `changes` build a client's requests. None
of them does I/O. `client` is a blocking connection that reads and writes, and `async_client` only searches.
"""
