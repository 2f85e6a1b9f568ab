"""What is kept in Redis: its keys, the Lua scripts, and how they are called."""
