"""Three writers who release their locks after each step, in a container of any app."""


class Actor:
    """Each step must succeed, and returns the tool's answer."""

    def __init__(self, scene, writer):
        self.scene, self.writer = scene, writer

    def does(self, tool, **args):
        answer = self.writer.call(tool, args)
        assert answer["ok"], answer
        self.writer.step_aside()
        return answer

    def is_refused(self, reason, tool, **args):
        before = self.scene.state()
        answer = self.writer.call(tool, args)
        assert (answer["ok"], answer.get("reason")) == (False, reason), answer
        assert self.scene.state() == before
        return answer

    def sets(self, component_id, **properties):
        return self.does("set_instance_properties", id=component_id, properties=properties)

    def unsets(self, component_id, *names):
        return self.does("set_instance_properties", id=component_id, unset=list(names))

    def patches(self, component_id, *patch):
        return self.does("patch_instance_properties", id=component_id, patch=list(patch))

    def creates(self, parent_id, config, **place):
        return self.does("create_component", parentId=parent_id, config=config, **place)

    def moves(self, component_id, parent_id, **place):
        return self.does("move_component", componentId=component_id, parentId=parent_id, **place)

    def removes(self, component_id):
        return self.does("remove_component", componentId=component_id)

    def undoes(self, **args):
        return self.does("undo", **args)

    def redoes(self, **args):
        return self.does("redo", **args)

    def reverts(self, written, **args):
        return self.does("revert_transaction", txId=written["txId"], **args)

    def saves(self, written):
        return self.does("save_transaction", txId=written["txId"])["archiveId"]


class Scene:
    """`connect(**settings)` gives a client that reaches `app`. Scenes are built in `parent_id`."""

    def __init__(self, connect, app, parent_id, watched_id="stage"):
        self._watched_id = watched_id
        self._connect, self._app, self._parent_id = connect, app, parent_id
        self.client = connect()
        self.a, self.b, self.c, self._builder = (
            Actor(self, self.client.writer(app, name, "1")) for name in ("a", "b", "c", "builder")
        )
        self._onlooker = self.client.writer(app, "onlooker", "1")

    def actor(self, name, **settings):
        """The writer of that name, on a client with other settings."""
        return Actor(self, self._connect(**settings).writer(self._app, name, "1"))

    def build(self, *items):
        """Adds a container named `stage`, with these children."""
        self._builder.creates(self._parent_id, box("stage", *items))

    def look(self, tool, **args):
        answer = self._onlooker.call(tool, args)
        assert answer["ok"], answer
        return answer

    def tree(self, root_id=None):
        root_id = root_id or self._watched_id
        return self.look("get_component_tree", rootId=root_id, lean=False)["tree"]

    def children(self, parent_id=None):
        return [child["id"] for child in self.tree(parent_id).get("items", [])]

    def value(self, component_id, name):
        read = self.look("get_instance_properties", id=component_id, properties=[name])
        return read["properties"].get(name)

    def revision(self):
        return self.look("get_component_tree", depth=1)["revision"]

    def entry(self, written):
        """The transaction's newest entry in the history."""
        entries = self.look("list_history", txId=written["txId"])["entries"]
        return next(entry for entry in entries if entry["txId"] == written["txId"])

    def sessions(self):
        return {each.writer.agent_id for each in self.client.list_writers(self._app)}

    def state(self):
        """What a refusal must leave as it is."""
        stacks = [self.client.list_transactions(self._app, name, "1") for name in "abc"]
        return self.tree(), stacks


def box(component_id, *items):
    return {"id": component_id, "ntype": "container", **({"items": list(items)} if items else {})}


def label(component_id, **properties):
    return {"id": component_id, "ntype": "label", "text": component_id, **properties}


def edit(op, path, *value):
    """One operation of an RFC 6902 patch."""
    return {"op": op, "path": path, **({"value": value[0]} if value else {})}


def obstacles(refusal):
    """A refusal's conflicts, as (component, property, agent)."""
    return {
        (each["componentId"], each["property"], (each.get("changedBy") or {}).get("agentId"))
        for each in refusal["conflicts"]
    }


def culprits(refusal):
    return {agent for _, _, agent in obstacles(refusal)}
