"""The code that all batch providers share.

An adapter, such as `slurm.py`, runs the commands of its batch system (`commands`), parses their output (`documents`,
`records`, `quantities`) and returns a `Cluster` (`cluster`). `publisher` converts that to GLUE entities, and `main`
connects the steps.
"""
