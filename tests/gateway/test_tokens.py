import base64
import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from takeback.errors import ConfigurationError
from takeback_workers.web.tokens import InvalidToken, load_public_key, sign_token, verify_token
from tests.gateway.helpers import public_pem

KEY = Ed25519PrivateKey.generate()


def signed(claims):
    payload = json.dumps(claims).encode()
    return ".".join(base64.urlsafe_b64encode(p).decode() for p in (payload, KEY.sign(payload)))


def test_the_identity_is_the_signed_one():
    assert verify_token(sign_token("planner é", KEY), KEY.public_key()).agent_id == "planner é"


@pytest.mark.parametrize(
    ("token", "cause"),
    [
        (None, "required"),
        ("", "required"),
        ("no-dot", "malformed"),
        ("é.é", "malformed"),
        (sign_token("a", KEY) + ".more", "malformed"),
        (sign_token("a", Ed25519PrivateKey.generate()), "not signed"),
        (sign_token("a", KEY).split(".")[0] + "." + sign_token("b", KEY).split(".")[1], "not sig"),
        (sign_token("a", KEY, lifetime=-1), "expired"),
        (signed({"agentId": "a", "expiresAt": float("nan")}), "expired"),
        (signed({"agentId": "a"}), "lacks"),
        (signed({"agentId": "", "expiresAt": 2**60}), "lacks"),
        (signed({"agentId": "a", "expiresAt": "never"}), "lacks"),
        (signed([]), "lacks"),
    ],
    ids=range(13),
)
def test_a_bad_token_is_refused(token, cause):
    with pytest.raises(InvalidToken, match=cause):
        verify_token(token, KEY.public_key())


@pytest.mark.parametrize(
    "text", ["nonsense", public_pem(X25519PrivateKey.generate())], ids=range(2)
)
def test_a_bad_key_names_its_setting(text):
    with pytest.raises(ConfigurationError, match="token_public_key"):
        load_public_key(text)


@pytest.mark.parametrize("scope", [None, [], {"apps": [5]}, {"readOnly": 1}, {"tools": ["undo"]}])
def test_a_scope_that_is_not_understood_is_not_taken_for_no_limit(scope):
    payload = json.dumps({"agentId": "a", "expiresAt": 10**14, "scope": scope}).encode()
    parts = (base64.urlsafe_b64encode(part).decode() for part in (payload, KEY.sign(payload)))
    with pytest.raises(InvalidToken, match="scope"):
        verify_token(".".join(parts), KEY.public_key())
