"""The examples at the end of each command's --help. A test parses every example."""

import argparse
import textwrap
from collections.abc import Mapping

EXAMPLES: Mapping[str, Mapping[str, str]] = {
    "": {
        "Which of my clusters lose quorum if one host dies?": "capv-affinity audit -A",
        "And a cluster without Cluster API?": "capv-affinity audit --nodes",
        "Where would these Machines land?": "capv-affinity plan -f cluster.yaml",
        "Why does this one wait?": "capv-affinity explain prod-workers-x7k2p",
    },
    "run": {
        "Only report, from your own machine": "capv-affinity run --observe --no-webhook",
        "As one of several replicas": "capv-affinity run --leader-elect --shared-vcenter vcenter.example.com",
        "Serve only the namespaces that opt in": "capv-affinity run --namespace-selector capv-affinity.io/enabled=true",
        "In an OpenShift cluster": "capv-affinity run --nodes --vcenter-secret kube-system/vsphere-creds",
    },
    "plan": {
        "Against the vCenter that GOVC_URL or VSPHERE_SERVER names": "capv-affinity plan -f cluster.yaml",
        "Offline": "capv-affinity plan -f manifests/ --inventory inventory.yaml",
        "What would this change do to the fleet that runs?": "capv-affinity plan --live -f changed.yaml",
        "What would emptying a host take?": "capv-affinity plan -f cluster.yaml --drain esx-3",
        "As a page for a browser": "capv-affinity plan -f cluster.yaml -o html > plan.html",
    },
    "validate": {
        "Every manifest in a folder": "capv-affinity validate -f manifests/",
        "Fail on a warning too": "capv-affinity validate -f manifests/ --strict --allow ineffective-field",
        "What another tool renders": "kubectl kustomize prod | capv-affinity validate -f -",
    },
    "snapshot": {
        "Save a datacenter, to plan offline": "capv-affinity snapshot --datacenter dc1 > inventory.yaml",
    },
    "audit": {
        "Which clusters lose quorum if one host dies?": "capv-affinity audit -A",
        "The same, for a cluster without Cluster API": "capv-affinity audit --nodes",
        "Fail a pipeline if one rack ends a quorum": "capv-affinity audit -A --fail-on tag.vmware.io/rack -o json",
        "Offline, before applying": "capv-affinity audit -f manifests/ --inventory inventory.yaml",
        "As a page for someone who has no kubectl": "capv-affinity audit -A -o html > audit.html",
    },
    "explain": {
        "Why does it wait, or why is it on that host?": "capv-affinity explain prod-workers-x7k2p -n team-a",
        "Where could this Node's VM run?": "capv-affinity explain --nodes master-0",
    },
    "check": {
        "After installing": "capv-affinity check -A --service-account capv-affinity-system/capv-affinity",
        "A vCenter account, before installing": "capv-affinity check --only vcenter --resource-pool c1/Resources",
    },
    "conformance": {
        "In an empty folder": (
            "capv-affinity conformance --folder /dc1/vm/scratch --resource-pool c1/Resources --datastore shared"
        ),
    },
    "release": {
        "Let one Machine boot": "capv-affinity release prod-workers-x7k2p -n team-a",
        "What would releasing a Cluster change?": "capv-affinity release --cluster prod -n team-a --dry-run",
        "Release a namespace, and opt it out": "capv-affinity release -n team-a",
        "After uninstalling, leave nothing behind": "capv-affinity release --all --remove-rules",
        "The same, after run --nodes": "capv-affinity release --nodes --remove-rules",
    },
    "completion": {
        "In ~/.bashrc": "source <(capv-affinity completion bash)",
        "In ~/.zshrc, after compinit": "source <(capv-affinity completion zsh)",
        "In ~/.config/fish/config.fish": "capv-affinity completion fish | source",
    },
}
"""Maps each command to its examples. The key of an example is its caption."""

_HEADING = "examples:\n"


class _Formatter(argparse.HelpFormatter):
    """Wraps descriptions as usual, but does not wrap the examples, so that users can copy them."""

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        return textwrap.indent(text, indent) if text.startswith(_HEADING) else super()._fill_text(text, width, indent)


def add_examples(parser: argparse.ArgumentParser, command: str) -> None:
    parser.formatter_class = _Formatter
    parser.epilog = _HEADING + "\n\n".join(f"  # {purpose}\n  {line}" for purpose, line in EXAMPLES[command].items())
