"""Describe a Slurm cluster of version 21.08 or later."""
