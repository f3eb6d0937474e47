"""What the operating systems of the VMs would do, and no more: take an address, and join their Cluster.

The sandbox's one apiserver also stands in for every workload cluster, so Nodes and mirror Pods appear there.
"""
