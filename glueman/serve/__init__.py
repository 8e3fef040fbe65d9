"""The daemon and its network interfaces."""
