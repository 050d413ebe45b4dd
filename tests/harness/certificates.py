"""A certificate authority of the tests' own."""

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from .support import unique


class Authority:
    def __init__(self, directory):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, unique("authority"))])
        self.file = directory / f"{unique('ca')}.pem"
        self.file.write_bytes(self.sign(self.name, self.key, x509.BasicConstraints(ca=True, path_length=None)))

    def sign(self, subject, key, extension):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            self.name, subject, key.public_key(), x509.random_serial_number(), now - timedelta(1), now + timedelta(1)
        )
        return (
            builder.add_extension(extension, critical=False)
            .sign(self.key, hashes.SHA256())
            .public_bytes(serialization.Encoding.PEM)
        )

    def issue(self, stem, *names):
        """Writes `stem`.pem and `stem`.key."""
        key = ec.generate_private_key(ec.SECP256R1())
        # PostgreSQL 14's own clients find an IP address only here.
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, names[0])])
        names = [
            x509.IPAddress(ipaddress.ip_address(name)) if name[0].isdigit() else x509.DNSName(name) for name in names
        ]
        stem.with_suffix(".key").write_bytes(
            key.private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            )
        )
        stem.with_suffix(".key").chmod(0o600)
        stem.with_suffix(".pem").write_bytes(self.sign(subject, key, x509.SubjectAlternativeName(names)))
        return stem.with_suffix(".pem"), stem.with_suffix(".key")
