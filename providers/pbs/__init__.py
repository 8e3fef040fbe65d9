"""Describe an OpenPBS, PBS Professional or Torque cluster."""
