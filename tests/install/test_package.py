"""The files of a release."""

import subprocess
import zipfile

from sandboxlib import ROOT, manifests
from sandboxlib.chart import helm
from sandboxlib.tools import KUBERNETES_VERSION

IMAGE, DIGEST = "example.com:5000/team/capv-affinity", f"sha256:{'a' * 64}"


def images(text):
    deployments = (obj for obj in manifests.parse(text) if obj["kind"] == "Deployment")
    return [container["image"] for obj in deployments for container in obj["spec"]["template"]["spec"]["containers"]]


def test_the_chart_and_the_manifest_name_the_published_image_and_the_wheel_is_whole(tmp_path):
    subprocess.run([ROOT / "hack/package", f"--image={IMAGE}", f"--digest={DIGEST}", f"--into={tmp_path}"], check=True)

    (chart,), (wheel,) = tmp_path.glob("*.tgz"), tmp_path.glob("*.whl")
    assert images(helm("template", chart, f"--kube-version={KUBERNETES_VERSION}")) == [f"{IMAGE}@{DIGEST}"]
    assert images((tmp_path / "capv-affinity.yaml").read_text()) == [f"{IMAGE}@{DIGEST}"]
    with zipfile.ZipFile(wheel) as archive:
        assert {str(path.relative_to(ROOT)) for path in ROOT.glob("capv_affinity/**/*.py")} <= set(archive.namelist())
