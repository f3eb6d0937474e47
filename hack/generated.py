"""The files that are generated from the typed models."""

import json
from pathlib import Path

import yaml

from capv_affinity.api.crds import definitions
from capv_affinity.api.schemas import schemas

ROOT = Path(__file__).resolve().parent.parent
HEADER = "# Generated from capv_affinity/api by hack/generate. Do not edit.\n"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def contents() -> dict[Path, str]:
    crds = {
        ROOT / "crds" / f"{crd['spec']['names']['plural']}.yaml": HEADER + yaml.dump(crd, Dumper=_Dumper, width=120)
        for crd in definitions()
    }
    return crds | {ROOT / "schemas" / name: json.dumps(schema, indent=2) + "\n" for name, schema in schemas().items()}


if __name__ == "__main__":
    for path, text in contents().items():
        path.write_text(text)
