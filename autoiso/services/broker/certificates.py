"""Making the certificate for one host. This runs in a process of its own, with which the authority's key ends."""

import datetime
import ipaddress
import warnings
from contextlib import suppress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, pkcs12
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_LIFETIME = datetime.timedelta(days=365)
_NO_USAGE = dict.fromkeys(
    "digital_signature content_commitment key_encipherment data_encipherment key_agreement key_cert_sign crl_sign "
    "encipher_only decipher_only".split(),
    False,
)


def _builder(name: x509.Name, key: ec.EllipticCurvePrivateKey, issuer: x509.Name) -> x509.CertificateBuilder:
    now = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(issuer, name, key.public_key(), x509.random_serial_number())
    builder = builder.not_valid_before(now - datetime.timedelta(days=1)).not_valid_after(now + _LIFETIME)
    return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _named(text: str) -> x509.Name:
    """GnuTLS would take a common name for a host's, and find it outside the authority's constraint."""
    return x509.Name([x509.NameAttribute(NameOID.ORGANIZATION_NAME, text)])


def for_host(host: str) -> tuple[bytes, bytes]:
    """An authority that is valid for that host alone, and the host's certificate with its key, in PEM."""
    name: x509.GeneralName
    permitted: list[x509.GeneralName]
    try:
        address = ipaddress.ip_address(host.strip("[]"))
        name, permitted = (
            x509.IPAddress(address),
            [x509.IPAddress(ipaddress.ip_network(address)), x509.DNSName("invalid")],
        )
    except ValueError:
        name, permitted = x509.DNSName(host), [x509.DNSName(host), x509.IPAddress(ipaddress.ip_network("0.0.0.0/32"))]
    authority_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer = _named(f"autoiso {x509.random_serial_number() % 10**16}")
    authority = (
        _builder(issuer, authority_key, issuer)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(x509.KeyUsage(**_NO_USAGE | {"key_cert_sign": True}), critical=True)
        .add_extension(x509.NameConstraints(permitted, None), critical=True)
        .sign(authority_key, hashes.SHA256())
    )
    certificate = (
        _builder(_named("autoiso broker"), key, issuer)
        .add_extension(x509.SubjectAlternativeName([name]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()), critical=False)
        .sign(authority_key, hashes.SHA256())
    )
    secret = key.private_bytes(Encoding.PEM, serialization.PrivateFormat.PKCS8, NoEncryption())
    return authority.public_bytes(Encoding.PEM), certificate.public_bytes(Encoding.PEM) + secret


def java_store(bundle: bytes) -> bytes:
    trusted = set()
    warnings.simplefilter("ignore")  # Some old authorities break today's rules.
    for start in bundle.split(b"-----BEGIN CERTIFICATE")[1:]:
        with suppress(ValueError):
            trusted.add(x509.load_pem_x509_certificate(b"-----BEGIN CERTIFICATE" + start))
    named = [pkcs12.PKCS12Certificate(each, b"%d" % number) for number, each in enumerate(trusted)]
    return pkcs12.serialize_java_truststore(named, NoEncryption())
