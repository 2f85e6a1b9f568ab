"""What is not a tool still refuses a wrong argument by name, and every result can be dumped."""

import asyncio
import json

import pytest

import takeback
from tests.support.hosting import HostedTree
from tests.support.world import APP, TREE

NAN = float("nan")
WRONG = [
    *[("watch", {"app": APP}, "timeout", value) for value in ("x", -1, NAN, True)],
    *[("watch", {"app": APP}, "cursor", value) for value in (5, "x")],
    ("watch", {"app": APP}, "snapshot", "no"),
    *[("list_writers", {"app": APP}, "offset", value) for value in ("x", None, 0.5, -1)],
    *[("list_writers", {"app": APP}, "limit", value) for value in ("x", None, 1.5, 0, 1001)],
    *[("describe_apps", {}, "names", value) for value in (5, [5], b"ab")],
    *[("export_archives", {}, "ids", value) for value in (5, [[]], [""])],
    *[("import_archives", {}, "data", value) for value in (5, None, {})],
    ("create_app", {"name": "new"}, "tree", 5),
    ("create_app", {"name": "new"}, "policy", print),
    ("list_locks", {}, "app", None),
]


@pytest.fixture
def client(namespace):
    with takeback.connect(f"memory://{namespace}") as client:
        client.create_app(APP, TREE)
        yield client


@pytest.mark.parametrize(("method", "others", "argument", "value"), WRONG)
def test_a_client_names_a_wrong_argument(client, method, others, argument, value):
    with pytest.raises(takeback.Refused, match=f"invalid-arguments: {argument}"):
        getattr(client, method)(**others, **{argument: value})


def test_one_name_is_not_taken_for_its_letters(client):
    assert [each.name for each in client.describe_apps(APP)] == [APP]


@pytest.mark.parametrize("timeout", ["x", -1, NAN])
def test_waiting_for_a_job_names_a_wrong_timeout(client, timeout):
    job = client.writer(APP, "a", "1").submit_replay("missing")
    with pytest.raises(takeback.Refused, match="invalid-arguments: timeout"):
        job.wait(timeout)


@pytest.mark.parametrize(("argument", "value"), [("target", TREE), ("transient", "no")])
def test_hosting_names_a_wrong_argument(namespace, argument, value):
    async def host():
        async with takeback.aio.connect(f"memory://{namespace}") as client:
            client.host(APP, **{"target": HostedTree(TREE), argument: value})

    with pytest.raises(takeback.Refused, match=f"invalid-arguments: {argument}"):
        asyncio.run(host())


@pytest.mark.parametrize("connect", [takeback.connect, takeback.aio.connect])
@pytest.mark.parametrize(("argument", "value"), [("url", 5), ("url", False), ("config", 5)])
def test_connecting_names_a_wrong_argument(connect, argument, value, tmp_path):
    with pytest.raises(takeback.ConfigurationError, match=argument):
        connect(**{argument: value}, data_dir=tmp_path, redis_url="memory://")


def test_a_mirror_names_what_is_no_event():
    with pytest.raises(takeback.Refused, match="invalid-arguments: event"):
        takeback.Mirror().apply({"kind": "change"})


@pytest.mark.parametrize("indent", [None, 1])
def test_a_result_dumps_as_json_whatever_the_limits_allow_in_it(real_client, indent):
    value = "é \\\ud83d"
    for _ in range(real_client.settings.max_nesting):
        value = [value]
    tree = {"id": "leaf", "value": value}
    for level in range(1, real_client.settings.max_tree_depth):
        tree = {"id": f"n{level}", "items": [tree]}
    real_client.create_app(APP, tree)
    read = real_client.writer(APP, "a", "1").get_component_tree(lean=False)
    for result in (read, next(real_client.watch(APP))):
        assert json.loads(result.model_dump_json(indent=indent).encode())["tree"] == tree
    assert '"rootId":"n255"' in real_client.describe_app(APP).model_dump_json(by_alias=True)
