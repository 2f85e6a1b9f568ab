"""The objects that programs hold: clients, writers, feeds and the bare stacks."""
