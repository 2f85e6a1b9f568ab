"""Three writers at random, against a plain model of the rules."""

from collections import Counter

from tests.support.game import STACK_DEPTH, Game, Nested

STEPS = 50


def test_the_library_agrees_with_the_model(make_world, request):
    world, form, outcomes = make_world(max_stack_depth=STACK_DEPTH), Nested(), Counter()
    games = 3 + request.config.getoption("--examples") // (
        2 if "[redis]" in request.node.name else 20
    )
    for seed in range(games):
        with world.add_app(f"game-{seed}", form.start()):
            game = Game(world.client, f"game-{seed}", form)
            game.play(seed, STEPS)
        outcomes.update(game.outcomes)
    assert all(outcomes[tool, None] for tool in ("undo", "redo", "revert_transaction")), outcomes
    assert "changed-since" in {reason for _, reason in outcomes}
