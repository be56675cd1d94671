"""The controller's own certificate authority. Machines trust it and no other for the link."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from core.durable import write_durably

AUTHORITY_FILE = "ca.pem"
AUTHORITY_KEY_FILE = "ca.key"
SERVER_FILE = "server.pem"
AUTHORITY_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "Vezoft fleet authority")])
# A new machine's clock may be far behind until it has reached its gateway's time server.
BACKDATED = timedelta(days=2)

_PEM = serialization.Encoding.PEM


def authority_pem(folder: Path) -> str:
    return (folder / AUTHORITY_FILE).read_text()


def create_authority(folder: Path) -> None:
    key = ec.generate_private_key(ec.SECP256R1())
    signs_certificates = x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    certificate = (
        _draft(AUTHORITY_NAME, key, key, timedelta(days=30 * 365))
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
        .sign(key, hashes.SHA256())
    )
    write_durably(folder / AUTHORITY_KEY_FILE, _key_pem(key))
    write_durably(folder / AUTHORITY_FILE, certificate.public_bytes(_PEM), 0o644)


def issue_server_certificate(folder: Path, host: str) -> Path:
    """Made afresh at each start; the file holds the key and the certificate."""
    authority = serialization.load_pem_private_key((folder / AUTHORITY_KEY_FILE).read_bytes(), None)
    assert isinstance(authority, ec.EllipticCurvePrivateKey)
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "Vezoft fleet controller")])
    certificate = (
        _draft(name, key, authority, timedelta(days=800))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(authority, hashes.SHA256())
    )
    write_durably(folder / SERVER_FILE, _key_pem(key) + certificate.public_bytes(_PEM))
    return folder / SERVER_FILE


def _draft(
    name: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    authority: ec.EllipticCurvePrivateKey,
    life: timedelta,
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key())
    return (
        x509.CertificateBuilder(
            AUTHORITY_NAME,
            name,
            key.public_key(),
            x509.random_serial_number(),
            now - BACKDATED,
            now + life,
        )
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(signer, critical=False)
    )


def _key_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
