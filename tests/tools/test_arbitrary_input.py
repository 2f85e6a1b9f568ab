"""Whatever a tool or an import is given: an answer, never a crash or a partial write."""

import copy
import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import takeback
from takeback.tools.registry import TOOLS
from tests.support.world import APP

WORDS = st.sampled_from(
    [
        "root",
        "left",
        "one",
        "id",
        "items",
        "parentId",
        "module",
        "ntype",
        "add",
        "destroy",
        "\ud800",
    ]
)
TEXT = WORDS | st.text(max_size=5)
JSON_SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | TEXT
JUNK = st.recursive(
    JSON_SCALARS | st.binary(max_size=2) | st.sampled_from([print, (1,), 2**70]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(TEXT | st.integers(), inner, max_size=3)
    ),
    max_leaves=6,
)
PLAUSIBLE = {
    "config": st.dictionaries(TEXT, JUNK, max_size=2),
    "properties": st.dictionaries(TEXT, JUNK, max_size=2) | st.lists(TEXT, max_size=2),
    "selector": st.dictionaries(TEXT, JUNK, max_size=2),
    "idMap": st.dictionaries(TEXT, TEXT, max_size=2),
    "ops": st.deferred(lambda: st.lists(CALLS, max_size=3)),
    "wait": st.sampled_from([0, -1, float("nan")]),
    **dict.fromkeys(["args", "unset", "returnProperties"], st.lists(TEXT | JUNK, max_size=2)),
    **dict.fromkeys(["index", "depth", "limit"], st.integers(-1, 3)),
    **dict.fromkeys(["force", "dryRun", "lean", "changes"], st.booleans()),
}


def calls_to(tool):
    required, optional = {}, {}
    for field in tool.arguments.model_fields.values():
        plausible = PLAUSIBLE.get(field.alias, TEXT)
        mostly = st.integers(0, 5).flatmap(lambda n, usual=plausible: usual if n else JUNK)
        (required if field.is_required() else optional)[field.alias] = mostly
    args = st.fixed_dictionaries(required, optional=optional)
    return st.fixed_dictionaries({"tool": st.just(tool.name), "args": args})


CALLS = st.one_of(
    *map(calls_to, TOOLS.values()), st.fixed_dictionaries({"tool": JUNK, "args": JUNK})
)


def seeded(request, times):
    return settings(
        max_examples=times * request.config.getoption("--examples"),
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def test_every_tool_answers(world, request):
    @seeded(request, 8)
    @given(CALLS, st.none() | TEXT | JUNK)
    def answers(call, request_id):
        before = world.tree()
        answer = world.a.call(call["tool"], call["args"], request_id=request_id)
        json.dumps(answer, allow_nan=False)
        if answer["ok"]:
            TOOLS[call["tool"]].result.model_validate(answer)
        else:
            assert answer["reason"] and answer["message"]
            assert world.tree() == before

    answers()


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def test_an_import_stores_all_or_nothing(real_client, request):
    real_client.create_app(APP)
    writer = real_client.writer(APP, "a", "1")
    with writer.transaction("two ops") as tx:
        writer.create_component("root", {"id": "one", "items": [{"x": 1}]})
        writer.set_instance_properties("one", {"y": [1]})
    saved = writer.save_transaction(tx.tx_id)
    good = json.loads(real_client.export_archives())
    writer.delete_archive(saved.archive_id)

    @seeded(request, 8)
    @given(st.integers(0, 1000), JSON_SCALARS | st.sampled_from([[], {}, ...]))
    def imports(place, replacement):
        document = copy.deepcopy(good)
        found = list(places(document))
        container, key = found[place % len(found)]
        container[key] = replacement
        if replacement is ...:
            del container[key]
        try:
            imported = real_client.import_archives(json.dumps(document)).archive_ids
        except takeback.Refused:
            imported = []
        assert [each.archive_id for each in writer.list_archives().archives] == imported
        for archive_id in imported:
            assert writer.get_archive(archive_id)
            assert "ok" in writer.call(
                "replay_transaction", {"archiveId": archive_id, "dryRun": True}
            )
            writer.delete_archive(archive_id)

    imports()
