"""Cases in which comparing values and indexes loses another writer's work.

They use only components that Neo.mjs has, so that a subclass with its own `scene` fixture can run
them on a live page.
"""

import time

from tests.support.scene import box, culprits, edit, label, obstacles
from tests.support.waiting import wait_for


class TestOtherWriters:
    def test_two_removals_that_are_undone_give_the_original_order(self, scene):
        scene.build(*map(label, "abcd"))
        scene.a.removes("b")
        scene.b.removes("c")
        scene.a.undoes()
        scene.b.undoes()
        assert scene.children() == list("abcd")

    def test_a_component_comes_back_beside_its_siblings_and_not_at_its_index(self, scene):
        scene.build(label("head"), label("main"), label("foot"))
        scene.a.removes("foot")
        scene.b.creates("stage", label("ad"), index=0)
        scene.a.undoes()
        assert scene.children() == ["ad", "head", "main", "foot"]

    def test_a_later_write_of_an_equal_value_is_in_the_way(self, scene):
        scene.build(label("x", hidden=False))
        scene.a.sets("x", hidden=True)
        scene.b.sets("x", hidden=False)
        scene.c.sets("x", hidden=True)
        refusal = scene.a.is_refused("changed-since", "undo")
        assert refusal["changedBy"]["agentId"] == "c"
        assert obstacles(refusal) == {("x", "hidden", "c")}

    def test_a_transaction_is_reverted_only_once(self, scene):
        scene.build(label("x"))
        written = scene.a.sets("x", text="same")
        scene.c.reverts(written)
        scene.b.sets("x", text="same")
        scene.c.is_refused("already-undone", "revert_transaction", txId=written["txId"])

    def test_a_component_that_took_over_an_id_is_another_component(self, scene):
        scene.build(label("x"))
        scene.a.unsets("x", "text")
        scene.b.removes("x")
        scene.b.creates("stage", box("x"))
        assert culprits(scene.a.is_refused("changed-since", "undo")) == {"b"}

    def test_a_later_move_within_the_same_parent_is_in_the_way(self, scene):
        scene.build(label("x"), box("crate"))
        scene.a.moves("x", "crate")
        scene.b.creates("crate", label("y"))
        scene.b.creates("crate", label("z"))
        scene.b.moves("x", "crate", index=2)
        assert culprits(scene.a.is_refused("changed-since", "undo")) == {"b"}

    def test_the_redo_of_a_forced_undo_gives_back_what_it_overwrote(self, scene):
        scene.build(label("x"))
        scene.a.sets("x", text="A")
        scene.b.sets("x", text="B")
        scene.a.undoes(force=True)
        assert scene.value("x", "text") == "x"
        scene.a.redoes()
        assert scene.value("x", "text") == "B"

    def test_restore_brings_back_a_subtree_that_a_forced_undo_took_along(self, scene):
        scene.build(box("old", label("inner")), label("x"))
        scene.a.creates("stage", box("n"))
        before = scene.b.moves("old", "n")["revision"]
        scene.a.undoes(force=True)
        scene.a.sets("x", text="clears redo")
        scene.a.does("restore", to={"revision": before})
        assert [scene.children(each) for each in ("n", "old")] == [["old"], ["inner"]]

    def test_the_undo_of_a_reverted_transaction_does_not_jam_the_stack(self, scene):
        scene.build(label("x"))
        scene.a.sets("x", text="earlier")
        created = scene.a.creates("stage", label("n"))
        scene.b.reverts(created)
        passed = scene.a.undoes()
        assert (passed["txId"], passed["reverted"]) == (created["txId"], 0)
        assert (scene.children(), scene.value("x", "text")) == (["x"], "earlier")
        assert [each.tx_id for each in scene.a.writer.list_transactions().redo] == [created["txId"]]
        scene.a.undoes()
        assert scene.value("x", "text") == "x"

    def test_two_writers_who_append_by_patch_both_keep_their_item(self, scene):
        scene.build(label("x", rows=["first"]))
        scene.b.patches("x", edit("add", "/rows/-", "B"))
        scene.a.patches("x", edit("add", "/rows/-", "A"))
        assert scene.value("x", "rows") == ["first", "B", "A"]

    def test_a_list_that_is_written_back_with_based_on_does_not_drop_an_item(self, scene):
        scene.build(label("x", rows=["first"]))
        read = scene.a.does("get_instance_properties", id="x", properties=["rows"])
        scene.b.sets("x", rows=["first", "B"])
        stale = {"id": "x", "properties": {"rows": ["first", "A"]}, "basedOn": read["revision"]}
        refusal = scene.a.is_refused("changed-since", "set_instance_properties", **stale)
        assert obstacles(refusal) == {("x", "rows", "b")}

    def test_a_replay_does_not_remove_a_child_that_the_archive_never_saw(self, scene):
        scene.build(box("p", label("known")))
        archive_id = scene.a.saves(scene.a.removes("p"))
        scene.a.undoes()
        scene.b.creates("p", label("theirs"))
        scene.a.is_refused("changed-since", "replay_transaction", archiveId=archive_id)
        scene.a.does("replay_transaction", archiveId=archive_id, force=True)
        assert scene.children() == []

    def test_a_replayed_label_points_at_its_own_field(self, scene):
        scene.build()
        field = {"id": "mail", "ntype": "component"}
        form = box("form", label("caption", **{"for": "mail"}), field)
        archive_id = scene.a.saves(scene.a.creates("stage", form))
        new = scene.b.does("replay_transaction", archiveId=archive_id)["idMap"]
        assert scene.value(new["caption"], "for") == new["mail"] != "mail"
        assert scene.value("caption", "for") == "mail"

    def test_a_misspelt_key_of_an_id_map_is_refused(self, scene):
        scene.build(box("sidebar"), box("footer"))
        args = {"archiveId": scene.a.saves(scene.a.creates("sidebar", label("x")))}
        args["idMap"] = {"sidebr": "footer"}
        refusal = scene.a.is_refused("invalid-arguments", "replay_transaction", **args)
        assert "sidebr" in refusal["message"]

    def test_a_dotted_name_is_not_taken_for_a_new_property(self, scene):
        scene.build(label("x", opts={"color": "red"}))
        args = {"id": "x", "properties": {"opts.color": "blue"}}
        refusal = scene.a.is_refused("invalid-arguments", "set_instance_properties", **args)
        assert "patch_instance_properties" in refusal["message"]

    def test_an_open_transaction_keeps_its_locks_past_lock_ttl(self, scene):
        scene.build(label("x"))
        slow = scene.actor("a", lock_ttl=0.05)
        slow.does("begin_transaction", name="slow")
        slow.sets("x", text="A")
        time.sleep(0.1)  # Nothing may happen, so there is no condition to wait for.
        scene.b.is_refused("conflict", "set_instance_properties", id="x", properties={"text": "B"})
        slow.sets("x", text="A again")
        slow.does("commit_transaction")
        scene.b.sets("x", text="B")

    def test_a_write_after_the_session_of_an_open_transaction_ended_is_refused_once(self, scene):
        scene.build(label("x"))
        opened = scene.actor("a", session_ttl=0.3).writer.begin_transaction("slow")
        wait_for(lambda: "a" not in scene.sessions())
        args = {"id": "x", "properties": {"text": "late"}}
        refusal = scene.a.is_refused("transaction-timed-out", "set_instance_properties", **args)
        assert refusal["txId"] == opened.tx_id
        assert scene.a.sets("x", text="late")["txId"] != opened.tx_id

    def test_the_advice_for_an_undo_that_would_make_a_cycle_can_work(self, scene):
        scene.build(box("outer", box("inner")))
        scene.a.moves("inner", "stage")
        scene.b.moves("outer", "inner")
        for force in (False, True):
            refusal = scene.a.is_refused("changed-since", "undo", force=force)
            assert "pass force" not in refusal["message"].lower()
            assert "move" in refusal["message"].lower()
        scene.a.moves("outer", "stage")
        scene.a.does(
            "discard_transaction", txId=scene.a.writer.list_transactions().committed[-1].tx_id
        )
        scene.a.undoes()
        assert scene.children("outer") == ["inner"]
