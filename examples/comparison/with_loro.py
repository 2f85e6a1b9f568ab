"""The cases of docs/explanation/comparison.md in Loro. Needs `pip install loro`."""

from loro import ExportMode, LoroDoc, UndoManager


def peers(fill):
    """Two peers, each with its own undo history."""
    a, b = LoroDoc(), LoroDoc()
    fill(a)
    sync(a, b)
    histories = UndoManager(a), UndoManager(b)
    for history in histories:
        history.set_merge_interval(0)
    return a, b, *histories


def sync(a, b):
    a.commit()
    b.commit()
    b.import_(a.export(ExportMode.Snapshot()))
    a.import_(b.export(ExportMode.Snapshot()))


def play(a, b, *steps):
    for step in steps:
        step()
        sync(a, b)


def put(doc, name, value):
    return lambda: doc.get_map("root").insert(name, value)


a, b, of_a, of_b = peers(lambda doc: [doc.get_list("items").push(each) for each in "abcd"])
removals = [lambda doc=doc: doc.get_list("items").delete(1, 1) for doc in (a, b)]
play(a, b, *removals, of_a.undo, of_b.undo)
print("two removals from a list undone:", a.get_deep_value())


def four_nodes(doc):
    tree = doc.get_tree("tree")
    tree.enable_fractional_index(0)
    for name in "abcd":
        tree.get_meta(tree.create()).insert("name", name)


a, b, of_a, of_b = peers(four_nodes)
trees = a.get_tree("tree"), b.get_tree("tree")
removals = [lambda tree=tree: tree.delete(tree.roots[1]) for tree in trees]
play(a, b, *removals, of_a.undo, of_b.undo)
print("from a tree:", [node["meta"]["name"] for node in a.get_deep_value()["tree"]])

a, b, of_a, _ = peers(lambda doc: put(doc, "text", "first")())
play(a, b, put(a, "color", "red"), put(a, "text", "by A"), put(b, "text", "by B"), of_a.undo)
print("an overwritten set undone:", a.get_deep_value())

a, b, of_a, _ = peers(lambda doc: None)
panel = a.get_tree("tree").create()
sync(a, b)
play(a, b, lambda: b.get_tree("tree").create(panel), of_a.undo)
print("a create undone, with later work inside:", a.get_deep_value())

a, b, *_ = peers(lambda doc: None)
play(a, b, put(a, "text", "by A"))
restarted = LoroDoc()
restarted.import_(a.export(ExportMode.Snapshot()))
print("can undo after a restart:", UndoManager(restarted).can_undo())

a, b, *_ = peers(lambda doc: doc.get_text("text").insert(0, "sale"))
a.get_text("text").insert(0, "Big ")
b.get_text("text").insert(4, " today")
sync(a, b)
print("one text edited apart:", a.get_deep_value())
