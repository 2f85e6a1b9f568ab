"""A live Neo.mjs page as a `Target`, through nothing but the Neural Link's own tools."""

from takeback_workers.neo.target import PageTarget

__all__ = ["PageTarget"]
