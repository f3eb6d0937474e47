"""The shell file `env`, which points a terminal at a sandbox."""

import shlex
import sys
from pathlib import Path

from sandboxlib.folder import Folder
from sandboxlib.inventory import TEMPLATE, Location
from sandboxlib.tools import kubernetes_binary
from sandboxlib.vcsim import Vcsim

PRODUCT = Path(sys.executable).with_name("capv-affinity")


def write_env(folder: Folder, vcsim: Vcsim, location: Location) -> None:
    # Links in a folder of their own, so that the user's python and openssl stay the user's.
    programs = folder.state / "bin"
    programs.mkdir()
    for program in (kubernetes_binary("kubectl"), PRODUCT):
        (programs / program.name).symlink_to(program)
    variables = {
        "KUBECONFIG": str(folder.kubeconfig),
        "KUBECACHEDIR": str(folder.state / "kubectl-cache"),
        "VSPHERE_SERVER": vcsim.server,
        "VSPHERE_USERNAME": vcsim.username,
        "VSPHERE_PASSWORD": vcsim.password,
        "VSPHERE_TLS_THUMBPRINT": vcsim.thumbprint,
        "VSPHERE_DATACENTER": location.datacenter,
        "VSPHERE_DATASTORE": location.datastore,
        "VSPHERE_FOLDER": f"/{location.datacenter}/vm",
        "VSPHERE_NETWORK": location.network,
        "VSPHERE_RESOURCE_POOL": location.resource_pool(),
        "VSPHERE_TEMPLATE": TEMPLATE,
    }
    lines = [f"export {name}={shlex.quote(value)}\n" for name, value in variables.items()]
    folder.env.touch(mode=0o600)
    folder.env.write_text("".join([*lines, f'export PATH={shlex.quote(str(programs))}:"$PATH"\n']))
