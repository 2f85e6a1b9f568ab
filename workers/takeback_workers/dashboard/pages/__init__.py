"""A blueprint for each part of the dashboard, with its pages and its actions."""

from takeback_workers.dashboard.pages import (
    apps,
    archives,
    history,
    jobs,
    reverting,
    saving,
    timeline,
    tree,
    writers,
)

_PARTS = (apps, archives, history, jobs, reverting, saving, timeline, tree, writers)
BLUEPRINTS = [part.blueprint for part in _PARTS]
