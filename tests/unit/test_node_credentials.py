"""The one Secret of `--nodes`: its forms, and what is said when it is wrong."""

import base64

import pytest

from capv_affinity.api.objects import Unknown
from capv_affinity.providers.nodes.credentials import CredentialsError, Trust, logins_in
from capv_affinity.vsphere.connection import Endpoint

PIN, OTHER_PIN = ":".join(["AB"] * 20), "cd" * 32
OWN = {"server": "vc.example.com", "username": "me", "password": "hunter2"}
OPENSHIFT = {"vc.example.com.username": "me", "vc.example.com.password": "hunter2"}


def logins(data, **trust):
    encoded = {k: base64.b64encode(v if isinstance(v, bytes) else v.encode()).decode() for k, v in data.items()}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "ns", "name": "login"}, "data": encoded}
    return logins_in(secret, Trust(**trust))


@pytest.mark.parametrize(
    "data",
    [
        OWN,
        OPENSHIFT,
        {f"east.{key}": value for key, value in OWN.items()},
        {key: f"{value}\n" for key, value in OWN.items()},
        {key: f"\ufeff{value}\r\n" for key, value in OPENSHIFT.items()},
        OWN | {"server": "https://VC.example.com:443/sdk", "notes.txt": "anything"},
    ],
)
def test_every_form_gives_the_same_login(data):
    assert logins(data) == {"vc.example.com": Endpoint("vc.example.com", "me", "hunter2")}


def test_a_password_keeps_its_spaces():
    assert logins(OWN | {"password": " a b \n"})["vc.example.com"].password == " a b "


@pytest.mark.parametrize(
    ("server", "address"),
    [("vc:8443", ("vc", 8443)), ("fd00::1", ("fd00::1", 443)), ("[fd00::1]:8443", ("fd00::1", 8443))],
)
def test_the_server_key_holds_what_the_name_of_a_key_cannot(server, address):
    found = logins(OPENSHIFT | {"b.server": server, "b.username": "you", "b.password": "x", "b.thumbprint": f"{PIN}\n"})

    assert {each.username: (each.address, each.thumbprint) for each in found.values()} == {
        "me": (("vc.example.com", 443), ""),
        "you": (address, PIN),
    }


def test_certificates_are_verified_unless_the_operator_says_otherwise():
    (endpoint,) = logins(OWN | {"insecure": "true"}).values()
    assert (endpoint.insecure, endpoint.ca_bundle) == (False, "")
    (endpoint,) = logins(OWN, insecure=True, ca_bundle="ca.pem").values()
    assert (endpoint.insecure, endpoint.ca_bundle) == (True, "ca.pem")


def test_named_servers_are_the_only_ones_and_give_a_port_and_a_thumbprint():
    data = OPENSHIFT | {"vc.example.com.thumbprint": OTHER_PIN, "old.username": "me", "old.password": "x"}

    found = logins(data, servers={"vc.example.com:8443": PIN, "typo": ""})

    assert found == {
        "vc.example.com:8443": Endpoint("vc.example.com:8443", "me", "hunter2", PIN),
        "typo": Unknown("Secret ns/login has no login for typo, which --shared-vcenter names"),
    }
    assert isinstance(logins(OWN, servers={"vc.example.com:8443": ""})["vc.example.com:8443"], Unknown)


def test_a_login_without_a_server_is_for_the_named_servers():
    found = logins({"username": "me", "password": "hunter2"}, servers={"a": PIN, "b": ""})

    assert found == {"a": Endpoint("a", "me", "hunter2", PIN), "b": Endpoint("b", "me", "hunter2")}


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ({"b.username": "me", "b.password": "x", "b.thumprint": PIN}, "b.thumprint is unknown; did you mean b.thumbp"),
        ({"b.user": "me", "b.password": "hunter2"}, "b.user is unknown; did you mean b.username?"),
        ({"b.username": "hunter2"}, "b.password is missing"),
        ({"b.username": "\n", "b.password": "hunter2"}, "b.username is empty"),
        ({"b.username": "me", "b.password": b"hunter2\xff"}, "b.password is empty, or not UTF-8"),
        ({"b.username": "me", "b.password": "hunter2\nhunter2"}, "b.password holds several lines"),
        ({"b.username": "me", "b.password": "x", "b.thumbprint": "hunter2"}, "b.thumbprint holds neither"),
    ],
)
def test_an_incomplete_login_names_its_key_and_spares_the_others(broken, cause):
    found = logins(OPENSHIFT | broken)

    assert found["b"].reason.startswith(f"Secret ns/login: the key {cause}")
    assert isinstance(found["vc.example.com"], Endpoint)
    assert "hunter2" not in repr(found)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({}, "it needs the keys server, username and password, or SERVER.username"),
        ({"username": "me", "password": "hunter2"}, "the key server is missing"),
        (OWN | {"server": "https://me:hunter2@vc/sdk"}, "the key server must hold a host"),
        (OWN | {"server": "http://vc"}, "the key server must hold a host"),
        (OWN | {"server": "vc:hunter2"}, "the key server must hold a host"),
        ({"sever": "vc", "username": "me", "password": "hunter2"}, "the key sever is unknown; did you mean server"),
        (OWN | {"server": ""}, "the key server must hold a host"),
        (OWN | OPENSHIFT, "are for the same vCenter"),
    ],
)
def test_a_secret_that_does_not_say_which_vcenters_there_are_is_refused(data, cause):
    with pytest.raises(CredentialsError, match=cause) as refusal:
        logins(data)

    assert "hunter2" not in str(refusal.value)
