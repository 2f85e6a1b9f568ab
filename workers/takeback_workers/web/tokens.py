"""Agents' tokens, in the form that Neo.mjs's fleet mints.

A token is `base64url(payload).base64url(signature)`: an Ed25519 signature over the JSON
`{agentId, expiresAt}`, with the time in milliseconds since the epoch. A token that is limited also
has `scope`: `{apps, subtree, readOnly}`.
"""

import base64
import json
import math
import time
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from takeback import ConfigurationError, Refused, Scope, TakebackError


class InvalidToken(TakebackError):
    """A token is missing, forged, malformed or expired. The text never holds the token."""


class Caller(NamedTuple):
    """Who has been authenticated, and what they may reach."""

    agent_id: str
    scope: Scope = Scope()
    expires_at: float = math.inf
    """In seconds since the epoch. An event stream ends then."""

    def require_unexpired(self) -> "Caller":
        if not time.time() < self.expires_at:
            raise InvalidToken("The token has expired.")
        return self


def load_public_key(pem: str, source: str = "token_public_key") -> Ed25519PublicKey:
    """Parse a key at start-up. `source` names the setting in the error."""
    try:
        key = load_pem_public_key(pem.encode())
    except (ValueError, UnsupportedAlgorithm):
        raise ConfigurationError(f"Bad setting {source}: it is not a public key in PEM.") from None
    if not isinstance(key, Ed25519PublicKey):
        raise ConfigurationError(f"Bad setting {source}: it must be an Ed25519 key.")
    return key


def verify_token(token: str | None, public_key: Ed25519PublicKey) -> Caller:
    """What was signed into `token`. Raises `InvalidToken`."""
    if not token:
        raise InvalidToken("A token is required.")
    try:
        payload, signature = (base64.urlsafe_b64decode(part + "==") for part in token.split("."))
        public_key.verify(signature, payload)
        claims = json.loads(payload)
    except (ValueError, InvalidSignature):
        raise InvalidToken("The token is malformed, or was not signed by the known key.") from None
    match claims:
        case {"agentId": str(agent_id), "expiresAt": int(expiry) | float(expiry)} if agent_id:
            return Caller(agent_id, _scope_in(claims), expiry / 1000).require_unexpired()
    raise InvalidToken("The token lacks agentId or expiresAt.")


def _scope_in(claims: dict[str, Any]) -> Scope:
    try:
        return Scope.from_json(claims.get("scope", {}))
    except Refused as refusal:
        raise InvalidToken(f"The token's scope is bad: {refusal.message}") from None


def sign_token(
    agent_id: str,
    private_key: Ed25519PrivateKey,
    lifetime: float = 3600,
    scope: Scope | None = None,
) -> str:
    """A token for `agent_id` that is good for `lifetime` seconds."""
    claims: dict[str, Any] = {
        "agentId": agent_id,
        "expiresAt": int((time.time() + lifetime) * 1000),
    }
    if scope and (limits := scope.as_json()):
        claims["scope"] = limits
    payload = json.dumps(claims).encode()
    parts = (payload, private_key.sign(payload))
    return ".".join(base64.urlsafe_b64encode(part).rstrip(b"=").decode() for part in parts)
