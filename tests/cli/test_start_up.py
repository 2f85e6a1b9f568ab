"""`takeback call` starts quickly because of what it does not import."""

import subprocess
import sys

SLOW = {"asyncio", "cryptography", "redis", "rich", "rq", "ssl", "takeback.aio", "tomllib"}
OTHER_COMMANDS = "takeback_workers.cli.apps"


def test_a_call_imports_nothing_slow_that_it_does_not_need(agent):
    program = """
import sys
from takeback_workers.cli import main
main(["call", "set_instance_properties", '{"id": "one", "properties": {"n": 1}}', "--app", "shop"])
print(*sys.modules, file=sys.stderr)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert agent.get_instance_properties("one", ["n"]).properties == {"n": 1}
    assert {*SLOW, OTHER_COMMANDS} & set(done.stderr.split()) == set()
