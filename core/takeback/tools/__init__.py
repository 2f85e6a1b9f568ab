"""A file for each family of tools, with each tool's arguments, result and flow side by side.

`declaration` has the decorator that makes a flow a tool, and `registry` collects them all.
`routing` and `policy` are the way that every write takes.
"""
