"""What a tenant's kubeconfig may hold."""

import base64
import json
from datetime import datetime

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from capv_affinity.kube.workload.kubeconfig import MAX_SIZE, KubeconfigError, read_kubeconfig
from sandboxlib.pki import Authority, encoded


def config(cluster=None, user=None):
    return {
        "current-context": "admin@prod",
        "contexts": [{"name": "admin@prod", "context": {"cluster": "prod", "user": "admin"}}],
        "clusters": [{"name": "prod", "cluster": {"server": "https://127.0.0.1:6443"} | (cluster or {})}],
        "users": [
            {"name": "unused", "user": {"exec": {"command": "login"}}},
            {"name": "admin", "user": {"token": "hush"} | (user or {})},
        ],
    }


def refusal(document):
    with pytest.raises(KubeconfigError) as raised:
        read_kubeconfig(document if isinstance(document, bytes) else json.dumps(document).encode())
    assert "hush" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize("server", ["https://[::1]:6443", "https://127.0.0.1/k8s/clusters/c-m-1"])
def test_the_current_context_is_read_from_yaml_as_windows_saves_it(server):
    text = yaml.safe_dump(config({"server": f"{server}/"})).replace("\n", "\r\n")
    kubeconfig = read_kubeconfig(text.encode("utf-8-sig"))

    assert (kubeconfig.server, kubeconfig.token) == (server, "hush")
    assert "hush" not in repr(kubeconfig)


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [
        ("user", "exec", {"command": "hush"}),
        ("user", "exec", {}),
        ("user", "auth-provider", {"name": "hush"}),
        *(("user", key, "hush") for key in ("tokenFile", "client-certificate", "client-key", "as", "password")),
        ("user", "as-groups", ["hush"]),
        ("cluster", "certificate-authority", "hush"),
        ("cluster", "proxy-url", "http://hush@127.0.0.1"),
    ],
)
def test_a_plugin_a_file_a_proxy_and_impersonation_are_refused_by_name(part, key, value):
    assert f"its {part} sets {key}, which is refused" in refusal(config(**{part: {key: value}}))


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        *(
            (config({"server": server}), "must be an https URL")
            for server in ("http://127.0.0.1", "https://a:hush@127.0.0.1", "https://127.0.0.1/?hush", "", None)
        ),
        (config({"server": ["hush"]}), "server is not text"),
        (config({"tls-server-name": "hush hush"}), "not a host name"),
        (config({"certificate-authority-data": "hush!"}), "not base64"),
        (config({"certificate-authority-data": "hush"}), "no certificate in PEM form"),
        (config(user={"token": "hush\r\nHost: a"}), "line break"),
        (config(user={"token": ""}), "needs a token"),
        (config(user={"client-key-data": "hush"}), "not a certificate and its unencrypted key"),
        (config(user={"client-key-data": base64.b64encode(b"k" * 100_000).decode()}), "too large"),
        (config() | {"current-context": ""}, "no current-context"),
        (config() | {"current-context": "hush"}, "its contexts must have exactly one entry"),
        (config() | {"users": config()["users"] * 2}, "its users must have exactly one entry"),
        (config() | {"clusters": "hush"}, "its clusters must have exactly one entry"),
        (b"a: b\ntoken: hush: hush", "not valid YAML at line 2"),
        (b"[" * 100_000, "not valid YAML"),
        (b"\xff", "not UTF-8"),
        (b"hush", "not a YAML mapping"),
        (b" " * (MAX_SIZE + 1), "larger than 256 KiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_kubeconfig_is_refused_without_being_quoted(document, cause):
    assert cause in refusal(document)


def test_a_key_has_to_match_its_certificate(tmp_path):
    for name in "ab":
        Authority().issue(tmp_path / name, name, "admins")
    user = {"client-certificate-data": encoded(tmp_path / "a.crt"), "client-key-data": encoded(tmp_path / "b.key")}

    assert "not a certificate and its unencrypted key" in refusal(config(user=user))


def test_an_rsa_key_is_accepted_in_both_formats_unless_it_is_encrypted():
    key, name = rsa.generate_private_key(65537, 2048), x509.Name.from_rfc4514_string("CN=admin")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, datetime(2020, 1, 1), datetime(2120, 1, 1))
    pem, formats = serialization.Encoding.PEM, serialization.PrivateFormat
    certificate = base64.b64encode(builder.sign(key, hashes.SHA256()).public_bytes(pem)).decode()

    def with_key(*how):
        data = base64.b64encode(key.private_bytes(pem, *how)).decode()
        return config(user={"token": None, "client-certificate-data": certificate, "client-key-data": data})

    for format in (formats.TraditionalOpenSSL, formats.PKCS8):
        assert read_kubeconfig(json.dumps(with_key(format, serialization.NoEncryption())).encode()).token == ""
        assert "unencrypted key" in refusal(with_key(format, serialization.BestAvailableEncryption(b"hush")))
