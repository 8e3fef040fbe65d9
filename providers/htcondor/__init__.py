"""Describe an HTCondor pool. HTCondor has no queues, so the pool is published as one queue named condor."""
