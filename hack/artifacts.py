"""Builds a release's files: the wheel, the source archive, the chart, and deploy/ as one manifest."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from sandboxlib import ROOT, SandboxError
from sandboxlib.chart import CHART, helm
from sandboxlib.tools import kubernetes_binary


def build(into: Path, repository: str, digest: str = "") -> None:
    """The chart and the manifest name the given image, where the checkout names no registry."""
    into.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        _chart(Path(scratch), into, repository, digest)
        (into / "capv-affinity.yaml").write_bytes(_manifest(Path(scratch), repository, digest))
    subprocess.run([sys.executable, "-m", "hatchling", "build", "--directory", into.resolve()], cwd=ROOT, check=True)


def _chart(scratch: Path, into: Path, repository: str, digest: str) -> None:
    chart = shutil.copytree(CHART, scratch / CHART.name)
    shutil.copy(ROOT / "LICENSE", chart)
    values = chart / "values.yaml"
    text = values.read_text()  # edited as text, to keep the comments for `helm show values`
    text = text.replace("  repository: capv-affinity\n", f"  repository: {json.dumps(repository)}\n")
    values.write_text(text.replace('  digest: ""\n', f"  digest: {json.dumps(digest)}\n"))
    helm("lint", "--strict", chart)
    helm("package", chart, "--destination", into)


def _manifest(scratch: Path, repository: str, digest: str) -> bytes:
    for folder in ("crds", "deploy"):
        shutil.copytree(ROOT / folder, scratch / folder)
    image = {"name": "capv-affinity", "newName": repository} | ({"digest": digest} if digest else {})
    (scratch / "kustomization.yaml").write_text(yaml.safe_dump({"resources": ["deploy"], "images": [image]}))
    return subprocess.check_output([kubernetes_binary("kubectl"), "kustomize", scratch])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="hack/package", description=__doc__)
    parser.add_argument("--image", required=True, metavar="REPOSITORY", help="where the image is, without a tag")
    parser.add_argument("--digest", default="", help="of the image; default: the version, as a tag")
    parser.add_argument("--into", type=Path, default=ROOT / "dist", metavar="DIR", help="default: dist")
    options = parser.parse_args()
    try:
        build(options.into, options.image, options.digest)
    except (SandboxError, subprocess.CalledProcessError) as error:
        sys.exit(f"hack/package: {error}")
