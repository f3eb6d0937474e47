"""The simulator follows any path that its Go structs have. vCenter follows only those that the API declares."""

import pytest
from pyVmomi import VmomiSupport

from capv_affinity.vsphere.assembly import WANTED
from capv_affinity.vsphere.tasks import TASKS

OLDEST = "vim.version.v7_0"
PATHS = [(kind, path) for kind, paths in (WANTED | TASKS).items() for path in paths]


@pytest.mark.parametrize(("kind", "path"), PATHS, ids=[f"{kind.__name__}:{path}" for kind, path in PATHS])
def test_each_property_that_we_read_is_declared_since_vsphere_7(kind, path):
    for name in path.split("."):
        declared = kind._GetPropertyInfo(name)
        assert VmomiSupport.IsChildVersion(OLDEST, declared.version)
        kind = declared.type
