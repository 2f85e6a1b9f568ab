from contextlib import ExitStack

import pytest

from takeback import Unavailable
from takeback.model.tree import Tree
from tests.dashboard.reading import Page
from tests.support.hosting import HostedTree, hosting
from tests.support.waiting import wait_for

TREE = {"id": "root", "items": [{"id": "label", "text": "old"}]}


@pytest.fixture(params=["redis", "hosted"])
def agent(request, real_client, redis_url, namespace):
    with ExitStack() as stack:
        if request.param == "hosted":
            stack.enter_context(hosting(redis_url, "app", HostedTree(TREE), namespace=namespace))
        else:
            real_client.create_app("app", TREE)
        yield real_client.writer("app", "agent", "s1")


def write(agent, text):
    tx_id = agent.set_instance_properties("label", {"text": text}).tx_id
    agent.release_locks()
    return tx_id


def text(agent):
    return agent.get_instance_properties("label", ["text"]).properties["text"]


def test_a_revert_is_previewed_applied_once_and_leaves_no_lock(site, real_client, agent):
    tx_id = write(agent, "new")
    preview = Page(site.get(Page(site.get("/apps/app/history")).link("Revert…")))
    assert 'label text "new" "old"' in preview.text
    assert text(agent) == "new"

    first, second = site.post(preview.action), site.post(preview.action)
    assert (first.status_code, first.location) == (303, second.location)
    assert real_client.describe_app("app").locks == 0
    assert text(agent) == "old"
    assert f"takes back {tx_id}" in Page(site.get(first.location)).text
    revert, _ = agent.list_history().entries
    assert (revert.writer.agent_id, revert.writer.session_id) == ("operator", "dashboard")


def test_the_operator_s_locks_end_soon_even_if_they_are_not_released(
    site, real_client, agent, monkeypatch
):
    def cut_off(_):
        raise Unavailable("cut off")

    action = Page(site.get(f"/apps/app/revert/{write(agent, 'new')}")).action
    monkeypatch.setattr("takeback.Writer.step_aside", cut_off)
    assert site.post(action).status_code == 303
    wait_for(lambda: not real_client.list_locks("app"))


def test_a_later_change_is_named_and_overwritten_only_by_force(site, agent):
    address = f"/apps/app/revert/{write(agent, 'new')}"
    action = Page(site.get(address)).action
    later = write(agent, "later")
    refused = Page(site.post(action), 409)
    assert "Refused: changed-since" in refused.text
    assert refused.action is None
    assert later in refused.link("See that change")

    forced = Page(site.get(refused.link("Preview with force")))
    assert 'label text agent s1 "later" "old"' in forced.text
    write(agent, "unseen")
    renewed = Page(site.post(forced.action), 409)
    assert 'label text agent s1 "unseen" "old"' in renewed.text
    assert text(agent) == "unseen"
    assert site.post(renewed.action).status_code == 303
    assert text(agent) == "old"


def test_a_stuck_writer_is_disconnected_and_its_open_work_reverted(site, real_client, agent):
    earlier = write(agent, "new")
    agent.begin_transaction("stuck")
    agent.set_instance_properties("label", {"text": "half done"})
    refused = Page(site.get(f"/apps/app/revert/{earlier}"))
    assert "Refused: conflict" in refused.text

    disconnect = Page(site.get(refused.link("See the holder"))).action
    assert site.get(disconnect).status_code == 405
    done = Page(site.post(disconnect, follow_redirects=True))
    assert "1 lock released" in done.text
    assert real_client.list_writers("app") == []
    site.post(Page(site.get(done.link("Preview reverting them."))).action)
    assert text(agent) == "new"


def test_a_replay_is_previewed_with_bound_ids_and_applied_once(site, real_client, agent):
    real_client.create_app("source", {"id": "top"})
    author = real_client.writer("source", "author", "s")
    saved = author.save_transaction(author.create_component("top", {"id": "made"}).tx_id)
    address = f"/archives/{saved.archive_id}/replay?app=app"
    assert "Refused: unresolvable-target" in Page(site.get(address)).text
    assert "Refused: invalid-arguments" in Page(site.get(address + "&for.tpo=label")).text

    preview = Page(site.get(address + "&for.top=+label"))
    assert "made added to label" in preview.text
    assert "items" not in agent.get_component_tree("label").tree
    assert site.post(preview.action).location == site.post(preview.action).location
    assert agent.get_component_tree("label").tree["items"] == [{"id": "made"}]
    assert real_client.describe_app("app").locks == 0


def test_the_operator_is_under_the_app_s_policy(site, real_client, agent):
    action = Page(site.get(f"/apps/app/revert/{write(agent, 'new')}")).action
    real_client.set_policy("app", "strict")
    assert "no-write-guard" in Page(site.post(action), 409).text
    assert text(agent) == "new"


def test_force_does_not_cover_another_operator_s_later_work(site, agent):
    first, second = write(agent, "first"), write(agent, "second")
    write(agent, "third")
    forced = Page(site.get(f"/apps/app/revert/{first}?force=1")).action
    site.post(Page(site.get(f"/apps/app/revert/{second}?force=1")).action)
    assert 'label text "first" "old"' in Page(site.post(forced), 409).text
    assert text(agent) == "first"


def test_force_does_not_cover_a_person_s_later_edit(site, real_client, redis_url, namespace):
    target = HostedTree(TREE)
    with hosting(redis_url, "app", target, namespace=namespace):
        agent = real_client.writer("app", "agent", "s1")
        forced = Page(site.get(f"/apps/app/revert/{write(agent, 'new')}?force=1")).action
        target.properties["label"]["text"] = "by hand"
        renewed = Page(site.post(forced), 409)
        assert 'no known writer label text "by hand"' in renewed.text
        assert text(agent) == "by hand"
        # What was once turned down stays so, even if the tree comes to match it again.
        target.properties["label"]["text"] = "new"
        assert site.post(forced).status_code == 409
        assert text(agent) == "new"


def test_a_preview_s_later_pages_say_if_it_has_changed_and_reach_all_later_work(site, agent):
    names = [f"p{number}" for number in range(60)]
    tx_id = agent.set_instance_properties("label", dict.fromkeys(names, 1)).tx_id
    agent.set_instance_properties("label", dict.fromkeys(names, 2))
    agent.release_locks()
    page = Page(site.get(f"/apps/app/revert/{tx_id}?force=1"))
    for _ in range(2):
        page = Page(site.get(page.link("Next")))
    assert "label p59 2" in page.text
    assert "has changed since" not in page.text
    agent.set_instance_properties("label", {"p0": 3})
    agent.release_locks()
    assert "has changed since you opened" in Page(site.get(page.link("Next"))).text


def test_taking_back_a_busy_agent_does_what_was_shown_once(site, agent):
    write(agent, "wrong")
    preview = site.get("/apps/app/take-back?agent=agent&since=10m", follow_redirects=True)
    agent.set_instance_properties("label", {"cls": "since the preview"})
    agent.release_locks()
    first, second = (site.post(Page(preview).action) for _ in range(2))
    assert (first.status_code, first.location) == (303, second.location)
    tree = agent.get_component_tree("label", lean=False).tree
    assert tree == {"id": "label", "text": "old", "cls": "since the preview"}


def test_the_deepest_subtree_is_previewed_and_opened(site, real_client):
    real_client.create_app("app")
    deep = {"id": "bottom"}
    for level in range(254):
        deep = {"id": f"d{level}", "items": [deep]}
    agent = real_client.writer("app", "agent", "s1")
    tx_id = agent.create_component("root", deep).tx_id
    agent.set_instance_properties("bottom", {"text": "later"})
    agent.release_locks()
    preview = Page(site.get(f"/apps/app/revert/{tx_id}?force=1"))
    assert 'agent s1 bottom text "later"' in preview.text
    assert '"id": "bottom"' in Page(site.get(preview.link("JSON"))).text


def test_a_past_that_was_shown_before_is_compared_with_the_tree_of_now(site, real_client):
    def shown():
        return Page(site.get("/apps/app/timeline?at=0")).text

    real_client.create_app("app", TREE)
    agent = real_client.writer("app", "agent", "s1")
    for value in ("new", "newer"):
        write(agent, value)
        assert f'label text "old" "{value}"' in shown()
    real_client.delete_app("app")
    real_client.create_app("app", {"id": "root", "items": [{"id": "label", "text": "other"}]})
    write(agent, "new")
    assert 'label text "other" "new"' in shown()


def test_a_patch_and_a_move_are_shown_in_every_view(site, agent):
    agent.set_instance_properties("label", {"opts": {"color": "red"}})
    agent.create_component("root", {"id": "box"})
    since = agent.move_component("label", "box").revision
    patch = [{"op": "replace", "path": "/opts/color", "value": "blue"}]
    tx_id = agent.patch_instance_properties("label", patch).tx_id
    agent.release_locks()
    assert 'label /opts/color "red" "blue"' in Page(site.get("/apps/app/history")).text
    assert "changed since" in Page(site.get(f"/apps/app/timeline?at={since}")).text
    assert "label moved in root" in Page(site.get("/apps/app/timeline?at=0")).text
    assert site.post(Page(site.get(f"/apps/app/revert/{tx_id}")).action).status_code == 303
    assert agent.get_instance_properties("label", ["opts"]).properties == {"opts": {"color": "red"}}


def test_a_restore_offers_force_only_once_it_is_refused(site, real_client, agent):
    def preview():
        return Page(site.get(Page(site.get("/apps/app/timeline?at=0")).link("Restore…")))

    write(real_client.writer("app", "operator", "dashboard"), "own")
    assert "force" not in preview().text
    assert site.post(preview().action).status_code == 303
    write(agent, "new")
    assert preview().action is None
    assert site.post(Page(site.get(preview().link("Preview with force"))).action).status_code == 303
    assert text(agent) == "old"


def test_a_restore_lists_an_added_subtree_once(site, agent):
    agent.create_component("root", {"id": "form", "items": [{"id": f"f{n}"} for n in range(30)]})
    write(agent, "new")
    preview = Page(site.get("/apps/app/restore?at=0&force=1"))
    assert preview.text.count("form added to root") == 1
    assert 'agent s1 label text "new" See that change' in preview.text


def test_long_later_work_names_every_agent_at_once_and_says_if_it_is_cut(site, real_client, agent):
    names = [f"p{number}" for number in range(120)]
    tx_id = agent.set_instance_properties("label", dict.fromkeys(names, 1)).tx_id
    agent.release_locks()
    for name, changed in (("many", names[:60] + names[61:]), ("one", names[60:61])):
        later = real_client.writer("app", name, "s1")
        later.set_instance_properties("label", dict.fromkeys(changed, 2))
        later.release_locks()
    refused = Page(site.get(f"/apps/app/revert/{tx_id}"))
    assert "There may be more than this" in refused.text
    assert "destroys many 119 one 1 " in Page(site.get(refused.link("Preview with force"))).text


def test_an_agent_s_name_pasted_with_a_space_is_taken_back(site, agent):
    write(agent, "wrong")
    site.post(Page(site.get("/apps/app/take-back?agent=agent+", follow_redirects=True)).action)
    assert text(agent) == "old"


def test_a_past_point_takes_the_journal_back_once(site, agent, monkeypatch):
    write(agent, "new")
    folds, take_back = [], Tree.take_back
    monkeypatch.setattr(Tree, "take_back", lambda *args: folds.append(take_back(*args)))
    assert 'label text "old" "new"' in Page(site.get("/apps/app/timeline?at=0")).text
    assert len(folds) == 1


def test_a_live_page_is_shown_and_found_by_its_name(site, real_client, redis_url, namespace):
    with hosting(redis_url, "4f2a", HostedTree(TREE), app_name="<b>Shop", namespace=namespace):
        agent = real_client.writer("4f2a", "agent", "s1")
        saved = agent.save_transaction(write(agent, "new"))
        assert Page(site.get("/?q=shop")).link("<b>Shop") == "/apps/4f2a"
        assert Page(site.get("/apps/4f2a")).text.startswith("<b>Shop · Tree")
        assert "<b>Shop · 4f2a" in Page(site.get(f"/archives/{saved.archive_id}")).text


def test_an_import_s_notice_survives_a_shortened_address(site):
    assert "Imported 2 archives." in Page(site.get("/archives?imported=2")).text


@pytest.mark.parametrize("point", ["0", "clean"])
@pytest.mark.parametrize("names", [("ann", "bob"), ("bob", "ann", "bob")])
def test_a_restore_names_the_writer_whose_value_it_destroys(site, real_client, agent, point, names):
    agent.create_checkpoint("clean")
    for number, name in enumerate(names, 1):
        write(real_client.writer("app", name, "s1"), f"take {number}")
    preview = Page(site.get(f"/apps/app/restore?at={point}&force=1"))
    assert f'destroys bob s1 label text "take {len(names)}"' in preview.text
