"""Why a gateway turns something away."""

from enum import StrEnum


class Attempt(StrEnum):
    LOOKED_UP = "looked_up"
    DIALLED = "dialled"


class Reason(StrEnum):
    UNLISTED = "unlisted"
    DAEMON_ONLY = "daemon_only"
    REVOKED = "revoked"
    NO_NAME = "no_name"
    BAD_NAME = "bad_name"
    ENCRYPTED_HELLO = "encrypted_hello"
    MALFORMED = "malformed"
    AMBIGUOUS_FRAMING = "ambiguous_framing"
    TOO_SLOW = "too_slow"
    TOO_MANY = "too_many"
    NOT_PUBLIC = "not_public"
    UNRESOLVED = "unresolved"
    UNREACHABLE = "unreachable"


EXPLANATIONS = {
    Reason.UNLISTED: "the site is not on the list",
    Reason.DAEMON_ONLY: "the site is for the daemon alone",
    Reason.REVOKED: "the site left the list while the connection was open",
    Reason.NO_NAME: "no site was named",
    Reason.BAD_NAME: "the name is an IP address or not a valid host name",
    Reason.ENCRYPTED_HELLO: "the TLS hello hides its name (encrypted ClientHello)",
    Reason.MALFORMED: "it is not TLS on port 443 or plain HTTP on port 80, or is too large",
    Reason.AMBIGUOUS_FRAMING: "the HTTP request could be read in more than one way",
    Reason.TOO_SLOW: "the hello or request was not finished in time",
    Reason.TOO_MANY: "the computer has too many connections or lookups at once",
    Reason.NOT_PUBLIC: "the name has no public address",
    Reason.UNRESOLVED: "the name could not be resolved",
    Reason.UNREACHABLE: "the site did not accept the connection",
}
