"""Detect the software on this machine, and write the files of `glueman init`."""
