"""A LAN hub's certificate, and trusting it by its fingerprint alone."""

import hashlib
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

from junction import files
from junction.config.invite import Invite
from junction.config.settings import HubSettings
from junction.errors import UsageError
from junction.hub.errors import HubUnreachable, Refusal

_CONNECT_SECONDS = 10
_VALID_FOR = timedelta(days=36500)
"""A pin, unlike an authority, is withdrawn by a new invite and not by time."""


def certificate_file(settings: HubSettings) -> Path:
    """Return the team's own certificate, or else one that is made on first use and also holds its key."""
    if settings.tls_cert:
        return settings.tls_cert
    path = files.user_state_folder() / "hub-certificate.pem"
    with files.locked(path):
        if not path.exists():
            files.replace(path, _self_signed())
    return path


def server_context(settings: HubSettings) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    path = certificate_file(settings)
    try:
        context.load_cert_chain(path, settings.tls_key, password="")
    except OSError as error:
        raise UsageError(f"cannot use the certificate {path} with its key, both in PEM: {error}") from error
    return context


def fingerprint(settings: HubSettings) -> str:
    from cryptography import x509
    from cryptography.hazmat.primitives.hashes import SHA256

    server_context(settings)  # It raises a clear error if the certificate cannot be used.
    chain = x509.load_pem_x509_certificates(certificate_file(settings).read_bytes())
    return chain[0].fingerprint(SHA256()).hex()


def pinned_context(invite: Invite) -> ssl.SSLContext | None:
    """Trusts the invite's certificate and no other. The token is sent only over connections made with this."""
    if invite.fingerprint is None:
        return None
    try:
        offered = ssl.get_server_certificate((invite.host, invite.port), timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise HubUnreachable(f"no hub answers with TLS at {invite.address} ({error})") from error
    offered_fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(offered)).hexdigest()
    if offered_fingerprint != invite.fingerprint:
        raise Refusal(
            f"the certificate at {invite.address} does not have the invite's fingerprint, so nothing was sent"
        )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(cadata=offered)
    return context


def _self_signed() -> str:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    now = datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "junction hub")])
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
    builder = builder.not_valid_before(now - timedelta(days=365))
    builder = builder.not_valid_after(now + _VALID_FOR)
    certificate = builder.sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (certificate.public_bytes(pem) + private).decode()
