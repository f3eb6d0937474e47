"""One certificate authority for a sandbox, and the kubeconfig files that trust it."""

import base64
import datetime
import ipaddress
import json
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from sandboxlib.folder import Folder

Key = ec.EllipticCurvePrivateKey


def create(folder: Folder) -> None:
    """Write ca.crt, tls.crt and tls.key (every server is 127.0.0.1), sa.key, and the administrator's kubeconfig."""
    folder.pki.mkdir()
    authority = Authority()
    (folder.pki / "ca.crt").write_bytes(authority.certificate)
    (folder.pki / "sa.key").write_bytes(_pem(_new_key()))
    authority.issue(folder.pki / "tls", "sandbox", "servers")
    authority.issue(folder.pki / "admin", "admin", "system:masters")
    user = {
        "client-certificate-data": encoded(folder.pki / "admin.crt"),
        "client-key-data": encoded(folder.pki / "admin.key"),
    }
    folder.kubeconfig.write_text(kubeconfig(folder, user))


def kubeconfig(folder: Folder, user: dict[str, str]) -> str:
    cluster = {
        "server": f"https://{folder.settings.address('kube-apiserver')}",
        "certificate-authority-data": encoded(folder.pki / "ca.crt"),
    }
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "sandbox", "cluster": cluster}],
        "users": [{"name": "sandbox", "user": user}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
        "current-context": "sandbox",
    }
    return json.dumps(config, indent=2)


def encoded(file: Path) -> str:
    return base64.b64encode(file.read_bytes()).decode()


class Authority:
    """Python 3.13 verifies strictly, so the certificates carry key usage and key identifiers."""

    def __init__(self) -> None:
        self._key = _new_key()
        self._name = _name("sandbox-ca", "authorities")
        usage = x509.KeyUsage(
            digital_signature=True,
            key_cert_sign=True,
            crl_sign=True,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            encipher_only=False,
            decipher_only=False,
        )
        self.certificate = self._sign(self._name, self._key, x509.BasicConstraints(ca=True, path_length=0), usage)

    def issue(self, stem: Path, name: str, group: str) -> None:
        key = _new_key()
        certificate = self._sign(
            _name(name, group),
            key,
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]),
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]),
        )
        stem.with_suffix(".crt").write_bytes(certificate)
        stem.with_suffix(".key").write_bytes(_pem(key))

    def _sign(self, subject: x509.Name, key: Key, *extensions: x509.ExtensionType) -> bytes:
        now = datetime.datetime.now(datetime.UTC)
        builder = (
            x509.CertificateBuilder()
            .issuer_name(self._name)
            .subject_name(subject)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=1))
            .not_valid_after(now + datetime.timedelta(days=3650))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False)
        )
        for extension in extensions:
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def _new_key() -> Key:
    return ec.generate_private_key(ec.SECP256R1())


def _name(name: str, group: str) -> x509.Name:
    return x509.Name(
        [x509.NameAttribute(NameOID.COMMON_NAME, name), x509.NameAttribute(NameOID.ORGANIZATION_NAME, group)]
    )


def _pem(key: Key) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
