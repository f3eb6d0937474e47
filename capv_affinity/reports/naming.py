"""The names that reports give to machines. A machine whose object has no namespace is shown without one."""

from capv_affinity.model.machine import Machine


def shown_name(machine: Machine) -> str:
    return machine.key if machine.handle.ref.namespace else machine.name


def shown_cluster(machine: Machine) -> str:
    namespace, cluster = machine.identity[:2]
    return f"{namespace}/{cluster}" if machine.handle.ref.namespace else cluster
