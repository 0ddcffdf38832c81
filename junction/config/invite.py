"""An invite: one string with a LAN hub's address, its token and its certificate's fingerprint."""

import re
import zlib
from urllib.parse import quote, unquote

from junction.errors import UsageError
from junction.values import frozen

SCHEME = "junction://"
_NO_TLS = "plain"
_INVITE = (
    rf"{SCHEME}(?P<token>[^@]+)@\[?(?P<host>[\w.:%-]+?)\]?:(?P<port>[0-9]{{1,5}})"
    rf"/(?P<fingerprint>[0-9a-f]{{64}}|{_NO_TLS})-\w{{8}}"
)
_MANGLED = "the invite is mangled or cut short; copy all of what `junction invite` prints"


@frozen
class Invite:
    host: str
    port: int
    token: str
    fingerprint: str | None
    """The certificate's SHA-256. None where TLS is turned off."""

    @property
    def address(self) -> str:
        is_ipv6 = ":" in self.host
        if is_ipv6:
            return f"[{self.host}]:{self.port}"
        return f"{self.host}:{self.port}"

    def __str__(self) -> str:
        token = quote(self.token, safe="")
        fingerprint = self.fingerprint or _NO_TLS
        body = f"{SCHEME}{token}@{self.address}/{fingerprint}"
        checksum = zlib.crc32(body.encode())
        return f"{body}-{checksum:08x}"


def parse_invite(text: str) -> Invite | None:
    """Read an invite. Returns None if the text is not meant as one, and raises UsageError if it is damaged."""
    text = text.strip()
    if not text.startswith(SCHEME):
        return None
    found = re.fullmatch(_INVITE, text, re.ASCII)
    if not found:
        raise UsageError(_MANGLED)
    fingerprint: str | None = found["fingerprint"]
    if fingerprint == _NO_TLS:
        fingerprint = None
    invite = Invite(found["host"], int(found["port"]), unquote(found["token"]), fingerprint)
    # Writing it out again is what tests the checksum.
    if str(invite) != text:
        raise UsageError(_MANGLED)
    return invite
