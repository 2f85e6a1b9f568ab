"""Short ways to build and send commands."""

import asyncio
import hashlib

from takeback.settings import load_settings
from takeback.transport import Command, open_async_transport, open_transport
from takeback.transport.health import inspect_server


def command(name, key, *args, **options):
    words = tuple(str(word).encode() for word in (name, key, *args))
    return Command(words, words[1], **options)


def script(source, keys, *args, **options):
    digest = hashlib.sha1(source.encode()).hexdigest()
    words = tuple(str(word).encode() for word in ("EVALSHA", digest, len(keys), *keys, *args))
    return Command(words, words[3], source, **options)


def inspect(url, **settings):
    transport = open_transport(load_settings(redis_url=url, **settings))
    try:
        return inspect_server(transport)
    finally:
        transport.close()


def calls(server, name):
    return server.info("commandstats").get(f"cmdstat_{name}", {}).get("calls", 0)


class LoopTransport:
    """The async transport, with its loop running only while a call is under way."""

    def __init__(self, settings):
        self._loop = asyncio.new_event_loop()
        try:
            self._transport = self._loop.run_until_complete(open_async_transport(settings))
        except BaseException:
            self._loop.close()
            raise
        self.in_memory = self._transport.in_memory
        self.queue_connection = self._transport.queue_connection

    def send(self, command):
        return self._loop.run_until_complete(self._transport.send(command))

    def send_all(self, commands):
        return self._loop.run_until_complete(self._transport.send_all(commands))

    def close(self):
        self._loop.run_until_complete(self._transport.close())

    def __del__(self):
        self._loop.close()
