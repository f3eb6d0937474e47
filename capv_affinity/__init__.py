"""Decides where Cluster API's vSphere machines run, before they first boot.

The interface is the `capv-affinity` command and the resources of `capv-affinity.io`. No module below is public.
"""

__all__: list[str] = []
