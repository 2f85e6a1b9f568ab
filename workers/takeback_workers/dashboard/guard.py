"""Who may ask the dashboard for what, and what a browser may do with the answer."""

import hmac
import secrets

from flask import Flask, Response, g, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from takeback import ConfigurationError, Settings
from takeback_workers.web.origins import host_allowed, is_loopback, same_origin, url_host

_COMMON_POLICY = (
    "default-src 'none'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'; style-src 'self'"
)
_OWN_POLICY = f"{_COMMON_POLICY}; img-src 'self'; script-src 'self'"
# rq-dashboard has an inline script that compiles templates, style attributes, and inline icons.
_RQ_POLICY = (
    f"{_COMMON_POLICY}; style-src-attr 'unsafe-inline'; img-src 'self' data:; "
    "script-src 'self' 'nonce-{nonce}' 'unsafe-eval'"
)
_HEADERS = {
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    # With `no-referrer`, a browser would send the dashboard's own forms with `Origin: null`.
    "Referrer-Policy": "same-origin",
}


def install(app: Flask, settings: Settings, host: str) -> None:
    password = settings.dashboard_password.get_secret_value() if settings.dashboard_password else ""
    if not password and not is_loopback(host):
        raise ConfigurationError(
            f"The dashboard will not listen on {host!r} without dashboard_password: anyone who"
            " could reach it could change your apps. Set the password, or listen on 127.0.0.1."
        )
    hosts = [*settings.allowed_hosts]
    if host not in ("0.0.0.0", "::"):
        hosts.append(url_host(host))

    @app.before_request
    def screen() -> None:
        if not host_allowed(request.headers.get("Host"), hosts):
            raise Forbidden("This host name is not in the allowed_hosts setting.")
        if _from_another_site():
            raise Forbidden("Only the dashboard's own pages may send this request.")
        if password and request.endpoint != "monitoring.health":
            _require_login(settings.dashboard_user, password)

    app.after_request(_restrict)
    app.add_template_global(_script_nonce, "script_nonce")


def _from_another_site() -> bool:
    """Another port on this machine is another site too. It may link to a page, and no more."""
    headers = request.headers
    if "Origin" in headers and not same_origin(headers["Origin"], headers.get("Host")):
        return True
    is_link = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
    return headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and not is_link


def _require_login(user: str, password: str) -> None:
    login = request.authorization
    given = f"{login.username}:{login.password}" if login and login.type == "basic" else ""
    if not hmac.compare_digest(given.encode(), f"{user}:{password}".encode()):
        challenge = WWWAuthenticate("basic", {"realm": "Takeback", "charset": "UTF-8"})
        raise Unauthorized("Log in as dashboard_user, with dashboard_password.", None, challenge)


def _script_nonce() -> str:
    """Asked for by rq-dashboard's pages alone, which thereby get their looser policy."""
    return str(g.setdefault("nonce", secrets.token_urlsafe()))


def _restrict(response: Response) -> Response:
    policy = _RQ_POLICY.format(nonce=g.nonce) if "nonce" in g else _OWN_POLICY
    response.headers.update({**_HEADERS, "Content-Security-Policy": policy})
    response.headers.setdefault("Cache-Control", "no-store")
    return response
