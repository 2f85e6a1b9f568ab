"""Undo, redo, save and replay for agents that change a shared component tree."""
