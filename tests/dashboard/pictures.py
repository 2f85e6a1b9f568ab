"""Takes the manual's screenshots again: `python -m tests.dashboard.pictures`."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.dashboard.browser.scene import Scene
from tests.dashboard.story import every_page, tell

FOLDER = Path(__file__).parents[2] / "docs/how-to"


def take(scene):
    def shoot(name, address, height):
        page.set_viewport_size({"width": 1100, "height": height})
        page.goto(address)
        page.screenshot(path=FOLDER / f"{name}.png")

    page, saved = scene.browser.new_page(base_url=scene.url), tell(scene.client)
    shoot("dashboard", "/apps/shop?select=checkout", 740)
    addresses = every_page(scene.client, saved)
    shoot("dashboard-timeline", "/apps/shop/timeline?at=before-sale", 860)
    shoot("dashboard-preview", addresses["forced-revert"], 580)


if __name__ == "__main__":
    with ExitStack() as stack:
        scene = Scene(stack, stack.enter_context(tempfile.TemporaryDirectory()))
        scene.run(lambda: take(scene))
