"""Chooses hosts for VMs. It knows neither Kubernetes nor vSphere, and imports the standard library only.

A set of hosts is an int with one bit per host (`topology`). The `ledger` counts who is where, `filters` turn those
counts into the hosts that a VM may take, `scores` picks among them, and the `board` holds all three. `solver`
decides a whole batch on it: `groups` first, then `packing`, which is greedy and falls back on `search` and `repair`.
"""
