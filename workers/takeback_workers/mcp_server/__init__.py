"""The registry's tools over MCP. `stdio` serves one agent, and `http` is served by `web`."""
