"""Over HTTP a node keeps nothing: each request says who is calling, and Redis has the rest."""

from typing import cast

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import Request

from takeback_workers.mcp_server.memory import SeenInRedis
from takeback_workers.mcp_server.server import Context, Sessions, build_server
from takeback_workers.service import Identity, Service

# Not made from the token, so that an agent keeps its stacks when its token is renewed.
DEFAULT_SESSION = "mcp-http"


def endpoint(service: Service) -> StreamableHTTPSessionManager:
    """Whoever routes a request here checks it first, and puts an `identity` in its state."""
    return StreamableHTTPSessionManager(
        build_server(service, _SessionsOfRequests(SeenInRedis(service.client))),
        stateless=True,
        json_response=True,
        max_request_body_size=service.client.settings.max_frame_bytes,
        security_settings=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )


class _SessionsOfRequests(Sessions):
    def identity(self, context: Context) -> Identity:
        return cast(Identity, cast(Request, context.request).state.identity)
