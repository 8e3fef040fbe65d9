"""Describe an IBM Spectrum LSF cluster of version 10.1.0.2 or later.

`config`, `hosts`, `users`, `queues`, `jobs` and `reservations` parse the output of LSF's commands. Each limit on slots,
whichever file defines it, becomes a `SlotLimit` (`slot_limits`). `availability` subtracts the started jobs from those
limits, and `admission` combines everything into the queue as it is for one submitter.
"""
