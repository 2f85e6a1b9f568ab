"""One writer for an agent that uses both Neo.mjs's MCP server and `takeback mcp`.

The only thing that Neo.mjs's server passes on to the gateway is its token. So the session travels
at the end of that, and without a key the agent's id stands in for the token itself.
"""

import hashlib
import os
import socket
from pathlib import Path

TOKEN_VARIABLE = "NEO_FLEET_BRIDGE_TOKEN"
_SEPARATOR = "~"  # in no signed token
_PID_NAMESPACE = Path("/proc/self/ns/pid")  # only Linux has it


def environment_for(agent_id: str) -> dict[str, str]:
    """The same for all processes that one harness starts under this id, and for no others."""
    # Containers on the host's network share its name, and each numbers its processes from 1.
    namespace = _PID_NAMESPACE.readlink() if _PID_NAMESPACE.is_symlink() else ""
    harness = f"{socket.gethostname()} {namespace} {os.getppid()}"
    session_id = hashlib.sha256(harness.encode()).hexdigest()[:16]
    token = os.environ.get(TOKEN_VARIABLE) or agent_id
    return {
        "TAKEBACK_AGENT_ID": agent_id,
        "TAKEBACK_SESSION_ID": session_id,
        TOKEN_VARIABLE: f"{token}{_SEPARATOR}{session_id}",
    }


def split_token(text: str) -> tuple[str, str | None]:
    """The token or the agent's id, and the session that it shares, if it does."""
    token, _, session_id = text.rpartition(_SEPARATOR)
    return (token, session_id) if token and session_id else (text, None)
