"""What every transport does alike, on a real server and in memory."""

import asyncio
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing

import pytest
import uvloop

from takeback.errors import Unavailable
from takeback.settings import load_settings
from takeback.transport import ServerError, open_async_transport, open_transport
from tests.support.waiting import eventually, wait_for
from tests.transport.commands import calls, command, script

ECHO = "return ARGV[1]"


@pytest.fixture(params=["real", "memory"])
def url(request):
    return request.getfixturevalue("server").url if request.param == "real" else "memory://sending"


@asynccontextmanager
async def opened(url):
    transport = await open_async_transport(load_settings(redis_url=url))
    try:
        yield transport
    finally:
        await transport.close()


def test_replies_are_as_in_resp2(connect, url):
    transport = connect(url)
    assert transport.in_memory == url.startswith("memory")
    assert transport.send(command("HSET", "h", "a", "ü")) == 1
    assert transport.send(command("HGETALL", "h")) == [b"a", "ü".encode()]
    assert transport.send(command("GET", "absent")) is None
    assert transport.send(script("return {1, {'a', {}}}", ["k"])) == [1, [b"a", []]]
    assert transport.send_all([]) == []
    assert transport.send_all(
        [command("SET", "k", 1), script(ECHO, ["k"], "new script"), command("GET", "k")]
    ) == [b"OK", b"new script", b"1"]


def test_a_large_value_comes_back_whole(connect, url):
    value = "\r\n*" * 2**20
    assert connect(url).send(script(ECHO, ["k"], value)) == value.encode()


def test_other_errors_are_raised_and_leave_the_connection_usable(connect, url):
    transport = connect(url)
    transport.send(command("SET", "k", 1))
    with pytest.raises(ServerError, match="WRONGTYPE"):
        transport.send_all([command("LLEN", "k"), command("GET", "k")])
    assert transport.send(script(ECHO, ["k"], "next")) == b"next"


def test_a_blocking_command_may_outlast_the_socket_timeout(connect, url):
    transport = connect(url, socket_timeout=0.3, retry_timeout=0.01)
    assert transport.send(command("BLPOP", "empty", 0.5, blocks=0.5)) is None


def test_a_closed_transport_says_so(connect, url):
    transport = connect(url)
    transport.close()
    with pytest.raises(Unavailable, match="closed"):
        transport.send(command("GET", "k"))


def test_the_queue_is_on_the_same_server_unless_named(connect, url):
    transport = connect(url)
    transport.send(command("SET", "k", 1))
    assert transport.queue_connection().get("k") == b"1"
    assert connect(url, queue_url="memory://queue").queue_connection().get("k") is None


def test_a_script_is_sent_whole_only_when_the_server_lacks_it(connect, server):
    transport = connect(server.url)
    server.client().config_resetstat()
    for _ in range(2):
        for number in range(3):
            assert transport.send(script(ECHO, ["k"], number)) == b"%d" % number
        server.client().script_flush()
    assert calls(server, "eval") == 2


def test_memory_is_shared_by_name_until_the_last_client_closes(connect):
    first = open_transport(load_settings(redis_url="memory://shared"))
    second = connect("memory://shared")
    first.send(command("SET", "k", 1))
    first.queue_connection()
    first.close()
    first.close()
    assert second.send(command("GET", "k")) == b"1"
    assert connect("memory://other").send(command("GET", "k")) is None
    second.close()
    assert connect("memory://shared").send(command("GET", "k")) is None


def all_replies_are_ours(transport, who):
    words = [f"{who}-{number}" for number in range(200)]
    return all(transport.send(script(ECHO, ["k"], word)) == word.encode() for word in words)


def test_threads_get_their_own_replies(url):
    transport = open_transport(load_settings(redis_url=url))
    with closing(transport), ThreadPoolExecutor(4) as threads:
        assert all(threads.map(all_replies_are_ours, [transport] * 4, range(4)))


def test_a_forked_child_leaves_its_parents_connection_alone(server):
    with closing(open_transport(load_settings(redis_url=server.url))) as transport:
        connection = transport.send(command("CLIENT", "ID"))
        child = os.fork()
        if not child:
            fine = False
            try:
                fine = transport.send(command("CLIENT", "ID")) != connection
                fine &= all_replies_are_ours(transport, "child")
                transport.close()
            finally:
                os._exit(not fine)
        assert all_replies_are_ours(transport, "parent")
        assert os.waitpid(child, 0)[1] == 0
        assert transport.send(command("CLIENT", "ID")) == connection


def test_an_interrupted_call_leaves_no_reply_behind(server):
    with closing(open_transport(load_settings(redis_url=server.url))) as transport:
        previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
        try:
            with server.paused(), ThreadPoolExecutor(1) as thread, pytest.raises(KeyboardInterrupt):
                thread.submit(interrupt_once_reading)
                transport.send(command("ECHO", "interrupted"))
        finally:
            signal.signal(signal.SIGUSR1, previous)
        assert transport.send(command("ECHO", "next")) == b"next"


def interrupt_once_reading():
    main = threading.main_thread().ident
    wait_for(lambda: sys._current_frames()[main].f_code.co_name == "_read")
    signal.pthread_kill(main, signal.SIGUSR1)


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_concurrent_tasks_share_one_connection_and_few_writes(server, run):
    async def main():
        async with opened(server.url) as transport:
            before = server.info("stats")["total_reads_processed"]
            ids = await asyncio.gather(
                *(transport.send(command("CLIENT", "ID")) for _ in range(640))
            )
            assert len(set(ids)) == 1
            assert server.info("stats")["total_reads_processed"] - before < 64

    run(main())


def test_cancelled_calls_leave_no_reply_behind(url):
    async def main():
        async with opened(url) as transport:
            tasks = [asyncio.create_task(transport.send(command("ECHO", n))) for n in range(50)]
            await asyncio.sleep(0)
            for task in tasks[::2]:
                task.cancel()
            assert await asyncio.gather(*tasks[1::2]) == [b"%d" % n for n in range(1, 50, 2)]
            assert await transport.send(command("ECHO", "next")) == b"next"

    asyncio.run(main())


async def blocked_pop(transport):
    steps = [command("SET", "popping", 1), command("BLPOP", "mailbox", 30, blocks=30)]
    pop = asyncio.create_task(transport.send_all(steps))
    await eventually(lambda: transport.send(command("GET", "popping")))
    await asyncio.sleep(0.01)  # fakeredis takes a pipeline's commands one loop turn apart
    return pop


def test_a_blocked_command_holds_up_nobody(url):
    async def main():
        async with opened(url) as transport:
            pop = await blocked_pop(transport)
            await transport.send(command("RPUSH", "mailbox", "call"))
            assert await pop == [b"OK", [b"mailbox", b"call"]]

    asyncio.run(main())


def test_a_cancelled_pop_takes_nothing(url):
    async def main():
        async with opened(url) as transport:
            pop = await blocked_pop(transport)
            pop.cancel()
            await asyncio.wait([pop])
            await transport.send(command("ECHO", "the server has now seen the close"))
            await transport.send(command("RPUSH", "mailbox", "call"))
            assert await transport.send(command("BLPOP", "other", 0.05, blocks=0.05)) is None
            assert await transport.send(command("LLEN", "mailbox")) == 1

    asyncio.run(main())


def test_closing_ends_a_blocked_command(url):
    async def main():
        async with opened(url) as transport:
            pop = await blocked_pop(transport)
        with pytest.raises(Unavailable, match="closed"):
            await pop

    asyncio.run(main())
