"""The files that are generated from the typed models."""

from pathlib import Path

import yaml

from capv_affinity.api.crds import definitions

ROOT = Path(__file__).resolve().parent.parent
HEADER = "# Generated from capv_affinity/api by hack/generate. Do not edit.\n"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def contents() -> dict[Path, str]:
    return {
        ROOT / "crds" / f"{crd['spec']['names']['plural']}.yaml": HEADER + yaml.dump(crd, Dumper=_Dumper, width=120)
        for crd in definitions()
    }


if __name__ == "__main__":
    for path, text in contents().items():
        path.write_text(text)
