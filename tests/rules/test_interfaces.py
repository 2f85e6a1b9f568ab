"""The rules about later work reach asyncio, the command line and jobs."""

import asyncio
import json
import subprocess
import sys

import pytest

import takeback
from tests.support.scene import Scene, edit, label
from tests.support.world import APP, World


@pytest.fixture(params=["redis", "hosted"])
def world(request, redis_url, namespace):
    with World(redis_url, request.param == "hosted", namespace=namespace) as world:
        yield world


@pytest.fixture
def scene(world):
    scene = Scene(world.connect, APP, "right")
    scene.build(label("x", rows=[]))
    return scene


def command(world, *args):
    environment = {
        "TAKEBACK_REDIS_URL": world.url,
        "TAKEBACK_NAMESPACE": world.settings["namespace"],
    }
    program = [sys.executable, "-m", "takeback_workers", *map(str, args)]
    return subprocess.run(program, env=environment, capture_output=True, text=True)


def test_through_asyncio(world, scene):
    async def play():
        async with takeback.aio.connect(world.url, **world.settings) as client:
            await client.configure_app(APP, locks="transaction")
            a, b = (client.writer(APP, name, "1", lock_wait=60) for name in "ab")
            read = await a.get_instance_properties("x", ["rows"])
            async with b.transaction("append", meta={"turn": 1}):
                await b.patch_instance_properties("x", [edit("add", "/rows/-", "B")])
                waiting = asyncio.ensure_future(
                    a.patch_instance_properties("x", [edit("add", "/rows/-", "A")])
                )
                assert len((await b.list_locks()).locks) == 1
            assert (await waiting).revision > read.revision
            with pytest.raises(takeback.Refused, match="changed-since"):
                await a.set_instance_properties("x", {"rows": []}, based_on=read.revision)
            with pytest.raises(takeback.Refused, match="changed-since"):
                await b.undo()

    asyncio.run(play())
    assert scene.value("x", "rows") == ["B", "A"]


def test_through_the_command_line(world, scene):
    as_a = "--app", APP, "--agent", "a", "--session", "1"
    args = {"id": "x", "patch": [edit("replace", "/text", "same")], "basedOn": scene.revision()}
    patched = command(world, "call", "patch_instance_properties", json.dumps(args), *as_a)
    assert json.loads(patched.stdout)["revision"] == scene.revision()
    scene.a.writer.release_locks()
    scene.actor("stylist").sets("x", text="same")
    refused = command(world, "undo", *as_a)
    assert refused.returncode and "stylist" in refused.stderr


def test_through_jobs(world, scene):
    archive_id = scene.a.saves(scene.a.sets("x", text="A"))
    scene.b.sets("x", text="B")
    submit = {"archiveId": archive_id}
    jobs = [scene.c.does("submit_replay", **submit, force=force) for force in (False, True)]
    assert command(world, "worker", "--burst").returncode == 0
    plain, forced = (scene.look("get_job", jobId=job["jobId"])["result"] for job in jobs)
    assert (plain["reason"], plain["changedBy"]["agentId"]) == ("changed-since", "b")
    assert (forced["revision"], scene.value("x", "text")) == (scene.revision(), "A")
