"""Chooses hosts for VMs. It knows neither Kubernetes nor vSphere, and imports the standard library only.

A set of hosts is an int with one bit per host (`topology`). The `ledger` counts who is where, `filters` turn those
counts into the hosts that a VM may take, `scores` picks among them, and `solver` decides a whole batch.
"""
