"""Empties a host that is entering maintenance, by the ways that its Machines list in `evacuation`.

ways         chooses each VM's way, for the controller and for `plan --drain`
new_hosts    finds the host that a VM migrates to, or that its replacement would get
turns        decides which host each Cluster works on
gates        says what has to happen before a Machine may go down
shutdown     takes one Machine through the steps of a shutdown, and back
planner      puts these together
"""
