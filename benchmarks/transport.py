"""Takeback's transport beside redis-py's own client, both sending the floor script."""

import asyncio
import time
from contextlib import closing

import redis
import redis.asyncio

from benchmarks import peers
from benchmarks.measure import interleave, print_compared, timed
from benchmarks.writes import CALLS, WRITERS
from takeback.settings import load_settings
from takeback.transport import Command, open_async_transport, open_transport

MANY = f"each call of {WRITERS} tasks"


def as_write(send):
    return lambda *words: send(Command(words, words[3], replicate=True))


def one_at_a_time(name, execute, words):
    def contender():
        for _ in range(CALLS):
            yield name, timed(execute, *words())

    return contender


def all_at_once(runner, name, execute, words):
    async def task():
        for _ in range(10):
            await execute(*words())

    async def everyone():
        started = time.perf_counter()
        await asyncio.gather(*(task() for _ in range(WRITERS)))
        return (time.perf_counter() - started) / WRITERS / 10

    def contender():
        yield name, runner.run(everyone())

    return contender


def run(url, rounds=50):
    settings, words = load_settings(redis_url=url), peers.script_call(url, peers.FLOOR)
    with closing(open_transport(settings)) as blocking, asyncio.Runner() as runner:
        pipelined = runner.run(open_async_transport(settings))
        theirs = redis.asyncio.Redis.from_url(url)
        contenders = [
            one_at_a_time("Bare socket", peers.BareSocket(url).execute_command, words),
            one_at_a_time("redis-py", redis.Redis.from_url(url).execute_command, words),
            one_at_a_time("Takeback's transport", as_write(blocking.send), words),
            all_at_once(runner, f"redis-py, {MANY}", theirs.execute_command, words),
            all_at_once(runner, f"Takeback's, {MANY}", as_write(pipelined.send), words),
        ]
        samples = interleave(contenders, rounds)
        runner.run(pipelined.close())
        runner.run(theirs.aclose())
    print_compared(
        samples,
        [
            ("Takeback's transport", "redis-py", 1),
            ("Takeback's transport", "Bare socket", None),
            (f"Takeback's, {MANY}", f"redis-py, {MANY}", 1),
        ],
    )
