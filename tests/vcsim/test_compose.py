"""The parts of docker-compose.yml agree with each other and with the checkout. Nothing here needs Docker."""

import re
import shlex
from pathlib import Path, PurePosixPath

import yaml

from sandboxlib.vcsim import Vcsim

ROOT = Path(__file__).resolve().parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
SERVER, TESTS = SERVICES["vcsim"], SERVICES["tests"]
BUILD, SERVE = (shlex.split(part) for part in SERVER["command"][-1].split("&&"))


def flag(command, name):
    return command[command.index(name) + 1]


def working_folder(service):
    assert ".:/src:ro" in service["volumes"]
    return ROOT / PurePosixPath(service["working_dir"]).relative_to("/src")


def version(text):
    return tuple(map(int, text.split(".")[:2]))


def test_the_tests_and_the_health_check_call_the_server_that_is_started():
    client = Vcsim(TESTS["environment"]["VCSIM_URL"])

    assert [client.server, client.username, client.password] == [
        flag(SERVE, name) for name in ("-l", "-username", "-password")
    ]
    assert SERVER["healthcheck"]["test"][-1] == f"https://{client.server}/control/ready"
    assert (client.host, TESTS["network_mode"]) == ("127.0.0.1", "service:vcsim")
    assert TESTS["depends_on"] == {"vcsim": {"condition": "service_healthy"}}


def test_the_server_runs_what_it_builds_with_a_go_that_is_new_enough():
    module = working_folder(SERVER)
    (needed,) = re.findall(r"^go (\S+)$", (module / "go.mod").read_text(), re.MULTILINE)

    assert (module / BUILD[-1] / "main.go").is_file()
    assert SERVE[:2] == ["exec", flag(BUILD, "-o")]
    assert version(SERVER["image"].removeprefix("golang:")) >= version(needed)


def test_the_tests_service_runs_this_folder():
    runner, program, *_, target = TESTS["command"]

    assert (working_folder(TESTS) / runner).is_file()
    assert (program, working_folder(TESTS) / target) == ("pytest", Path(__file__).resolve().parent)
