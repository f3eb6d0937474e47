"""Restores the spreads and preferences of running VMs where `rebalance` asks for it.

`turns` decides whether and when a Machine is disrupted, `moves` decides which one and where it goes, and `drs` rules
out the moves that an automated DRS would be free to undo.
"""
