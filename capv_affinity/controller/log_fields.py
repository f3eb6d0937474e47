"""Names an action in the log."""

from capv_affinity.model.actions import Action, EditRules, Move, NodeCall, ShutDown, Write


def fields_of(action: Action) -> dict[str, str]:
    """Return the action's purpose and its object, in plain text."""
    match action:
        case Write():
            return {"action": action.why, "object": str(action.ref)}
        case Move() | ShutDown():
            return {"action": action.purpose, "object": str(action.vm_object)}
        case NodeCall():
            return {"action": action.purpose, "object": f"Cluster {action.node.namespace}/{action.node.cluster}"}
        case EditRules():
            return {"action": action.purpose, "object": "Cluster {}/{}".format(*action.cluster)}
        case _:
            return {"action": action.purpose, "object": f"vCenter {action.session.server}"}
