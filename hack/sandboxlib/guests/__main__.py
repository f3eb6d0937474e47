"""The part `guests`: python -m sandboxlib.guests DIR"""

import sys
import threading
import time
from pathlib import Path

from sandboxlib.folder import Folder
from sandboxlib.guests import clusters, nodes, pods, vms
from sandboxlib.guests.mirror import Mirror
from sandboxlib.kube import Kube
from sandboxlib.vcenter import VCenter
from sandboxlib.vcsim import Vcsim

PACE = 0.25
IDLE_PACE = 2


def main(folder: Folder) -> None:
    kube = Kube(folder)
    clusters.install_shared(kube)
    threading.Thread(target=clusters.supply_secrets, args=(folder, kube), daemon=True).start()
    changed = threading.Event()
    all_machines, all_nodes = Mirror(kube, "Machine", changed), Mirror(kube, "Node", changed)
    all_pods = Mirror(kube, "Pod", changed)
    vcenter = None
    print("Guests are ready")
    while True:
        changed.clear()
        # Read before the VMs, so that a Node is never judged by a list that is older than its VM.
        machines, known_nodes = all_machines.objects().values(), all_nodes.objects().values()
        pods.sync(kube, all_pods.objects().values(), known_nodes)
        try:
            vcenter = vcenter or VCenter(Vcsim(folder.settings.vcsim_url))
            nodes.sync(kube, machines, known_nodes, vms.boot(vcenter))
        except Exception as error:  # Either server may be down or restarted, and pyvmomi's errors have no one base.
            print(f"{type(error).__name__}: {getattr(error, 'msg', error)}")
            vcenter = None
            time.sleep(1)
        time.sleep(PACE)
        if all("nodeRef" in machine.get("status", {}) for machine in machines):
            changed.wait(IDLE_PACE)


if __name__ == "__main__":
    main(Folder(Path(sys.argv[1])))
