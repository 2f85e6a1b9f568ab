"""Takeback's processes: RQ worker, gateway, MCP server, dashboard and command line."""
