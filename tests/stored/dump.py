"""A server's data as the commands that write it. DUMP would tie a file to one version of Redis."""

import base64

READERS = {
    b"string": ["GET"],
    b"hash": ["HGETALL"],
    b"list": ["LRANGE", 0, -1],
    b"set": ["SMEMBERS"],
    b"zset": ["ZRANGE", 0, -1, "WITHSCORES"],
    b"stream": ["XRANGE", "-", "+"],
}
WRITERS = {b"hash": b"HSET", b"list": b"RPUSH", b"set": b"SADD"}


def dump(server):
    raw = server.client()
    raw.response_callbacks.clear()
    return [
        " ".join(base64.b64encode(part).decode() for part in command) for command in _commands(raw)
    ]


def load(server, commands):
    raw = server.client()
    for command in commands:
        raw.execute_command(*(base64.b64decode(part) for part in command.split(" ")))


def _commands(raw):
    for key in sorted(raw.execute_command("KEYS", "*")):
        kind = raw.execute_command("TYPE", key)
        verb, *args = READERS[kind]
        content = raw.execute_command(verb, key, *args)
        if kind == b"string":
            yield [b"SET", key, content]
        elif kind == b"stream":
            yield from ([b"XADD", key, entry_id, *fields] for entry_id, fields in content)
        elif kind == b"zset":
            yield [b"ZADD", key, *content[::-1]]
        else:
            yield [WRITERS[kind], key, *content]
