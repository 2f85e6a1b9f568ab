"""What it means when a request gets an error, or no reply."""

import socket
import struct

from takeback.errors import ConfigurationError, Refused, TakebackError
from takeback.transport.steps import Server

_PASSING_CODES = frozenset(
    (
        "BUSY",
        "CLUSTERDOWN",
        "LOADING",
        "MASTERDOWN",
        "MISCONF",
        "NOREPLICAS",
        "READONLY",
        "TRYAGAIN",
        "UNBLOCKED",
    )
)
# These have only the code ERR. The second comes from a primary that has been demoted.
_PASSING_ERRORS = ("ERR max number of clients", "ERR WAIT cannot be used with replica")
# A denial inside a script has no code of its own. The first is Redis 7.0's wording.
_SCRIPT_DENIALS = ("ERR The user executing the script", "ERR ACL failure in script")


class ServerError(TakebackError):
    """Redis answered with an error that no retry or setting will cure."""


class Failure(Exception):
    """Stands in place of a reply. Its text is an error reply's, code first."""

    @property
    def code(self) -> str:
        return str(self).partition(" ")[0]

    @property
    def may_pass(self) -> bool:
        return self.code in _PASSING_CODES or str(self).startswith(_PASSING_ERRORS)

    def as_error(self, server: Server) -> TakebackError:
        """What to raise for a failure that will not pass."""
        if self.code == "OOM":
            return Refused(
                "out-of-memory",
                "Redis has reached its maxmemory. Delete apps or archives, or raise the limit.",
            )
        if self.code == "NOAUTH":
            setting = "sentinel_password" if server.is_sentinel else "a password"
            return ConfigurationError(f"Redis at {server} needs {setting} in the URL.")
        if self.code == "NOPERM" or str(self).startswith(_SCRIPT_DENIALS):
            return ConfigurationError(
                f"The ACL of Redis at {server} denies what Takeback needs; grant this user the "
                f"rules in config/users.acl. Redis said: {self}"
            )
        if self.code == "DENIED":
            return ConfigurationError(
                f"Redis at {server} is in protected mode; give it a password to reach it from here."
            )
        return ServerError(f"Redis at {server} answered: {self}")


class NoReply(Failure):
    """The connection failed, so the request may or may not have run."""

    code = ""
    may_pass = True


def discard_unsent_on_close(connection: socket.socket) -> None:
    """Without this, the kernel goes on for minutes sending a request that was given up on."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def no_reply(server: Server, error: BaseException) -> NoReply:
    """Describe a connection's error, or raise if it is a TLS setting that is wrong."""
    import ssl  # slow to import, and needed only once something has failed

    cause = error if isinstance(error, OSError) else error.__cause__ or error.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        raise ConfigurationError(
            f"The TLS certificate of Redis at {server} is not trusted ({cause.verify_message}). "
            "Check the host's name, and name its authority with ?ssl_ca_certs=FILE."
        ) from None
    if isinstance(cause, ssl.SSLError) and "ALERT" in str(cause):
        raise ConfigurationError(
            f"Redis at {server} turned down the TLS connection ({cause.reason}). "
            "If it asks for a client certificate, set ssl_certfile and ssl_keyfile in the URL."
        ) from None
    return NoReply(getattr(cause, "strerror", None) or str(error) or "timed out")
