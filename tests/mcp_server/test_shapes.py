from tests.mcp_server.clients import stdio_agent
from tests.support.documents import CARD


def test_an_agent_is_told_its_apps_shape_and_slots(settings, real_client):
    real_client.create_app("order", CARD, shape="adaptive-card")
    with stdio_agent(settings) as agent:
        for told in (agent.client.instructions, agent("list_apps")["shapes"]["order"]):
            assert "shape adaptive-card" in told
            assert "body, items" in told
        read = agent("get_component_tree")
        assert (read["shape"], read["slots"][0]) == ("adaptive-card", "body")
        agent("create_component", parentId="card", config={"id": "x"}, slot="actions", index=0)
        assert agent("get_component_tree", lean=False)["tree"]["actions"][0] == {"id": "x"}
