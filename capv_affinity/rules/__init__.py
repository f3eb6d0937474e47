"""Whatever DRS could undo, written down for it.

`wanted` turns VMs that are on their hosts into the rules of one compute cluster, and `diff` turns those into the
fewest changes to the rules that it has. No wanted rule is broken by where the VMs are now.
"""
