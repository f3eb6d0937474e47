import os

import pytest

pytest.register_assert_rewrite("tests.e2e.support")  # so that their verdicts say what differs


@pytest.fixture(scope="session", autouse=True)
def _none_of_the_developers_settings(tmp_path_factory):
    """So that their own vCenter or cluster is never asked."""
    with pytest.MonkeyPatch.context() as environment:
        for name in list(os.environ):
            if name.startswith(("GOVC_", "VSPHERE_", "KUBERNETES_", "POD_NAMESPACE", "NO_COLOR")):
                environment.delenv(name)
        environment.setenv("KUBECONFIG", str(tmp_path_factory.getbasetemp() / "no-kubeconfig"))
        yield
