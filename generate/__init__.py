"""Writes the files that follow from the declarations of tools and settings: `make generate`."""
