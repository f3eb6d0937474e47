"""What the manual shows and tests/docs cannot run: for each, the test that does, or why none does.

A test that is named here runs the same command with its own names, paths and servers, and not the manual's very line.
"""

from typing import NamedTuple


class RunBy(NamedTuple):
    file: str
    test: str


class NotRun(NamedTuple):
    why: str


_DEMO = RunBy("e2e/test_sandbox.py", "test_the_demo_shows_hosts_a_rule_and_a_wait_and_leaves_nothing_running")
_UP = RunBy(
    "e2e/test_sandbox.py", "test_a_sandbox_comes_up_from_an_inventory_outlasts_restarts_of_its_parts_and_goes_down"
)
_HELM = RunBy("install/test_apiserver.py", "test_helm_installs_upgrades_and_uninstalls_and_policies_outlive_it")
_REPORTS = RunBy("e2e/test_reports.py", "test_the_reports_say_what_vcenter_has")
_LEFTOVERS = RunBy("install/test_without_helm.py", "test_what_helm_leaves_behind_can_be_deleted")
_NIGHT = RunBy("e2e/test_dead_host.py", "test_a_host_dies_the_alerts_hold_and_the_runbook_gets_its_member_replaced")
_EDGE = RunBy("e2e/evacuation/test_recipe.py", "test_an_edge_site_is_created_upgraded_and_patched")
_NODES = RunBy("nodes/test_sandbox.py", "test_the_manuals_lines_store_a_login_and_spread_the_masters")
_NO_DOCKER = NotRun("the tests have no Docker engine")
_THE_SUITE = NotRun("it runs the tests")

COMMANDS = {
    # `*` stands for anything.
    "capv-affinity audit -A": _REPORTS,
    "capv-affinity audit --nodes": _NODES,
    "capv-affinity check --nodes *": _NODES,
    "capv-affinity explain --nodes *": RunBy("nodes/test_commands.py", "test_explain_shows_the_hosts_of_one_node"),
    "capv-affinity release --nodes *": RunBy(
        "nodes/test_controller.py", "test_check_and_release_cover_an_installation"
    ),
    "export GOVC_URL=*": NotRun("it only sets variables"),
    "sed -n *": _NODES,
    "kubectl apply -f -": _NODES,
    "kubectl create secret generic capv-affinity-vcenter *": _NODES,
    "kubectl create namespace capv-affinity-system": _LEFTOVERS,
    "capv-affinity explain *": _REPORTS,
    "capv-affinity plan --live *": RunBy("e2e/test_live_plan.py", "test_a_scale_up"),
    "capv-affinity check -A*": RunBy(
        "e2e/test_check.py", "test_the_shipped_installation_passes_until_capvs_user_loses_a_privilege"
    ),
    "capv-affinity check --only vcenter *": RunBy(
        "vcsim/test_check.py", "test_a_pool_and_a_folder_narrow_where_privileges_are_needed"
    ),
    "capv-affinity conformance *": RunBy(
        "vcsim/test_conformance.py", "test_every_assumption_holds_and_nothing_else_is_touched_or_left"
    ),
    "capv-affinity release --all --remove-rules": RunBy(
        "e2e/test_release.py", "test_leaving_for_good_leaves_no_hold_claim_or_webhook_and_on_request_no_rule"
    ),
    "hack/sandbox demo": _DEMO,
    "hack/sandbox up*": _UP,
    "hack/sandbox down": _UP,
    ". .sandbox/env": _UP,
    "kubectl apply -f examples/*.yaml": _DEMO,
    "kubectl scale machineset web --replicas=4": _DEMO,
    "kubectl get placements*": _DEMO,
    "helm install capv-affinity charts/capv-affinity *": _HELM,
    "helm upgrade capv-affinity charts/capv-affinity *": _HELM,
    "helm uninstall capv-affinity *": _HELM,
    "kubectl describe placement MACHINE": _REPORTS,
    "kubectl delete -f crds": _LEFTOVERS,
    "kubectl delete namespace capv-affinity-system": _LEFTOVERS,
    "kubectl wait kubeadmcontrolplane/cp *": _EDGE,
    "kubectl patch kubeadmcontrolplane cp *": _EDGE,
    "kubectl patch machinedeployment md *": _EDGE,
    "govc *": _NIGHT,
    "kubectl delete machine *": _NIGHT,
    "kubectl patch vspherevm *": RunBy("e2e/test_dead_host.py", "test_a_machine_is_replaced_without_removing_its_host"),
    "curl -k *fail-host*": _NIGHT,
    "clusterctl generate cluster prod": RunBy("plan/test_files.py", "test_what_clusterctl_generates_is_planned"),
    "pip install .": RunBy("install/test_package.py", "test_pip_installs_a_command_that_plans"),
    "docker build *": NotRun("there is no Docker engine; install/test_image.py builds the same file with Buildah"),
    "docker push *": _NO_DOCKER,
    "docker compose up *": _NO_DOCKER,
    "hack/benchmark*": RunBy("oracles/test_benchmarks.py", "test_each_benchmark_gives_its_figures"),
    "hack/generate": RunBy("unit/test_generated.py", "test_the_generator_mends_what_is_stale"),
    "*hack/test*": _THE_SUITE,
    "*hack/run pytest tests/*": _THE_SUITE,
    ".ci/run": _THE_SUITE,
}

ILLUSTRATIONS = (
    # Blocks that are neither input nor commands, by how they begin. Nothing compares them with real output.
    "IN VCENTER ",
    "0/4 hosts available: ",
    "capv-affinity-prod-workers-",
    "the privilege Host.Inventory.EditCluster is missing ",
    "sequenceDiagram",
    "evaluate(snapshot) ",
)
