"""Keep the DOM in step with changes that follow one another faster than the page draws.

Neo.mjs draws by diffing in another worker, a frame later. Two things leave the DOM wrong for good:

- An update of limited depth, as a removal starts, that a child's update has joined. Where that
  can happen, the container is drawn whole: `depth`.
- A mix of arrivals, departures and moves in one diff, or in two at once. So each kind waits until
  the last is drawn, and a move waits for everything: `pacing`.

A tab in the background draws nothing, so there is no waiting for it. What was changed meanwhile is
put right once it draws again: `repair`.
"""

from takeback_workers.neo.drawing.depth import crowded, draw, drawing_whole
from takeback_workers.neo.drawing.pacing import Pacing

__all__ = ["Pacing", "crowded", "draw", "drawing_whole"]
