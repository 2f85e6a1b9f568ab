"""Three writers at random, against a plain model of the rules."""

from collections import Counter

import pytest

from tests.support.game import STACK_DEPTH, ForcefulGame, Game, Nested

STEPS = 50


@pytest.mark.parametrize("kind", [Game, ForcefulGame], ids=["any calls", "much force"])
def test_the_library_agrees_with_the_model(make_world, request, kind):
    world, form, outcomes = make_world(max_stack_depth=STACK_DEPTH), Nested(), Counter()
    games = 3 + request.config.getoption("--examples") // (
        2 if "[redis-" in request.node.name else 20
    )
    for seed in range(games):
        with world.add_app(f"game-{seed}", form.start()):
            game = kind(world.client, f"game-{seed}", form)
            game.play(seed, STEPS)
        outcomes.update(game.outcomes)
    assert all(outcomes[tool, None] for tool in ("undo", "redo", "revert_transaction")), outcomes
    assert "changed-since" in {reason for _, reason in outcomes}
