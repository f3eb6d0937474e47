"""What the operating systems of the VMs would do: take an address, join their Cluster, and run Pods.

The sandbox's one apiserver also stands in for every workload cluster, so Nodes and Pods appear there.
"""
