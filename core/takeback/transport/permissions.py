"""Finding out, before any write, whether the ACL lets the scripts run to their end.

Redis keeps the writes that a script made before it met a denied command. So a user who lacks one
permission would leave a change half made.
"""

import re
from functools import cache
from pathlib import Path

from takeback.errors import ConfigurationError
from takeback.transport.steps import Request

_LIBRARY = Path(__file__).parents[1]
_QUOTED_CAPITALS = re.compile(rb"""['"]([A-Z]{3,})['"]""")

# ARGV: a key of the namespace, then words. Returns the words that are commands, and are denied.
_CHECK = b"""#!lua flags=no-writes,allow-stale
local key = ARGV[1]
local arguments = {key, key, key, key, key, key}

-- The check raises for a word that is no command, and on newer servers for a wrong number of
-- arguments. Redis 7.0 takes any number, but must not be given too few.
local function is_denied(word)
  for count = #arguments, 0, -1 do
    local known, allowed = pcall(redis.acl_check_cmd, word, unpack(arguments, 1, count))
    if known then return not allowed end
  end
  return false
end

-- A user who is limited to some apps may not use this key at all. Redis refuses that user's scripts
-- on other apps before they start.
if is_denied('EXISTS') and is_denied('HMGET') then return {} end
local denied = {}
for i = 2, #ARGV do
  if is_denied(ARGV[i]) then denied[#denied + 1] = ARGV[i] end
end
return denied
"""


@cache
def words_in_scripts(folder: Path = _LIBRARY) -> tuple[bytes, ...]:
    """Every command that the Lua files under `folder` name, and some options such as `LIMIT`."""
    sources = (script.read_bytes() for script in folder.rglob("*.lua"))
    return tuple(sorted({word for text in sources for word in _QUOTED_CAPITALS.findall(text)}))


def ask_for_denied(key: str, folder: Path = _LIBRARY) -> Request:
    """Asks which commands of the scripts under `folder` the user may not run on `key`."""
    return (b"EVAL", _CHECK, b"0", key.encode(), *words_in_scripts(folder))


def refuse_if_denied(server: str, denied: list[bytes]) -> None:
    if denied:
        raise ConfigurationError(
            f"{server} has an ACL that denies {b', '.join(denied).decode()}, which Takeback's "
            "scripts need. Nothing was written. Grant this user the rules in config/users.acl."
        )
