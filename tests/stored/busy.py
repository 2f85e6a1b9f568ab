"""The calls that led to `format-1-busy.json`: several writers, in the midst of their work.

They were made on version 1 of the stored format, for an app in Redis and for a hosted one.
"""

PANEL = {"id": "panel", "ntype": "container", "items": [{"id": f"p{n}"} for n in range(8)]}


def act(client, app):
    """Returns the ids of transactions, an archive and a job, by their part in the story."""
    ids = {}

    def does(agent, tool, noted_as=None, **args):
        writer = client.writer(app, agent, "1")
        answer = writer.call(tool, args)
        assert answer["ok"], answer
        writer.step_aside()
        if noted_as:
            ids[noted_as] = answer.get("jobId") or answer.get("archiveId") or answer["txId"]

    def sets(agent, key, noted_as=None, **properties):
        does(agent, "set_instance_properties", noted_as, id=key, properties=properties)

    sets("first", "one", "overwritten", x=1)
    sets("second", "one", x=2)

    does("builder", "create_component", "built", parentId="right", config=PANEL)
    does("builder", "save_transaction", "archive", txId=ids["built"])
    does("builder", "submit_replay", "job", archiveId=ids["archive"], idMap={"right": "left"})

    does("mover", "move_component", componentId="two", parentId="right", index=0)
    does("mover", "remove_component", "undone", componentId="two")
    does("mover", "undo")

    sets("careless", "root", earlier=True)
    does("careless", "create_component", "reverted", parentId="root", config={"id": "mistake"})
    does("operator", "revert_transaction", "revert", txId=ids["reverted"])

    sets("gone", "three", "orphaned", text="Left behind")
    does("gone", "begin_transaction", name="aborted")
    sets("gone", "three", "aborted", hidden=True)
    does("gone", "disconnect")

    does("slow", "begin_transaction", "open", name="left open")
    does("slow", "create_component", parentId="root", config={"id": "unfinished"})
    sets("slow", "unfinished", x=1)
    return ids
