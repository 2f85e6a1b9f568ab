"""A live Neo.mjs page as a `Target`. The work is done in the page, by the module in `page/`."""
