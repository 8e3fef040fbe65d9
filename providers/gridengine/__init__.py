"""Describe a Grid Engine cluster: Sun, Son of, Open, Univa or Altair.

Grid Engine runs a job in queue instances, each of which is one queue on one host. The queue, the host, the global host,
the parallel environment and the resource quotas all limit the job in the same way: each states a `Supply` of a
resource. Take `h_vmem=16G` in a host's complex_values, `h_rt 1:00:00` in the queue, and the quota `limit users {*} to
slots=10`. Their totals tell which jobs are accepted (offers.py), and what the running jobs leave of them tells how many
slots are free (usage.py). Instances with equal supplies and access lists are evaluated once, as an `InstanceGroup`.
"""
