"""How a script tells the resend of a request from another request under the same id.

A receipt is stored with a fingerprint of its request's arguments. An id that Takeback has just made
needs none, since nobody else knows it. If an outage then hands that id to the caller, the
fingerprint goes with it, and the resend is checked against that.
"""

import hashlib
import json
import re
from typing import Any

NO_FINGERPRINT = "-" * 12
_HANDED_OUT = re.compile(r"resend-([0-9a-f]{20})\.([0-9a-f]{12})")
_canonical = json.JSONEncoder(sort_keys=True, check_circular=False, separators=(",", ":")).encode


def _fingerprint(tool: str, args: dict[str, Any]) -> str:
    # Leaving an argument out and passing its default must count as the same request.
    given = {name: v for name, v in args.items() if v is not None and v is not False}
    text = tool + _canonical(given) if given else tool
    return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()


def hand_out(own_id: str, tool: str, args: dict[str, Any]) -> str:
    """The id under which a caller can resend a request that was sent with `NO_FINGERPRINT`."""
    return f"resend-{own_id}.{_fingerprint(tool, args)}"


def identify(request_id: str, tool: str, args: dict[str, Any]) -> tuple[str, str]:
    """The id and the fingerprint to send, for an id that the caller gave."""
    fingerprint = _fingerprint(tool, args)
    if handed_out := _HANDED_OUT.fullmatch(request_id):
        return handed_out[1], NO_FINGERPRINT if handed_out[2] == fingerprint else fingerprint
    return request_id, fingerprint
