"""The files that are generated from the typed models and from the chart."""

import json
from pathlib import Path

import yaml

import plain
import reference
from capv_affinity.api.crds import definitions
from capv_affinity.api.schemas import schemas
from sandboxlib.chart import CHART

ROOT = Path(__file__).resolve().parent.parent
HEADER = "# Generated from capv_affinity/api by hack/generate. Do not edit.\n"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def contents() -> dict[Path, str]:
    return _crds() | _schemas() | plain.manifests() | {ROOT / "docs/reference.md": reference.page()}


def _crds() -> dict[Path, str]:
    """The chart has copies, because Helm reads nothing outside it."""
    crds = {
        f"{crd['spec']['names']['plural']}.yaml": HEADER + yaml.dump(crd, Dumper=_Dumper, width=120)
        for crd in definitions()
    }
    files = {folder / name: text for folder in (ROOT / "crds", CHART / "files/crds") for name, text in crds.items()}
    # Under this name kustomize finds it, and `kubectl apply -f crds` does not.
    return files | {ROOT / "crds/Kustomization": HEADER + plain.kustomization(sorted(crds))}


def _schemas() -> dict[Path, str]:
    return {ROOT / "schemas" / name: json.dumps(schema, indent=2) + "\n" for name, schema in schemas().items()}


if __name__ == "__main__":
    for path, text in contents().items():
        path.write_text(text)
