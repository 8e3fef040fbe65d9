"""Publishing to an LDAP server."""
