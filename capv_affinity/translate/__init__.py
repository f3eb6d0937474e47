"""From Kubernetes objects and a vCenter's inventory to the scheduler's model.

`reader` gathers what the objects say about each Machine, with no vCenter needed. `site` then sets those Machines
against one inventory.
"""
