"""The reference pages of tools and settings."""

from takeback.model.answers import Answer
from takeback.settings import MIB, Settings
from takeback.tools.registry import TOOLS

NOTE = "<!-- Written by `make generate`. Change the code, not this page. -->"


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def fields_of(model, optional_mark, leave_out=()):
    names = [
        f"`{field.alias}{'' if field.is_required() else optional_mark}`"
        for name, field in model.model_fields.items()
        if name not in leave_out
    ]
    return ", ".join(names)


def tools_page():
    matrix = [
        [
            f"`{tool.name}`",
            tool.summary,
            f"`{tool.tier}`",
            tool.role,
            "yes" if tool.firewall else "no",
        ]
        for tool in TOOLS.values()
    ]
    shapes = [
        [
            f"`{tool.name}`",
            fields_of(tool.arguments, "?"),
            fields_of(tool.result, "", [*Answer.model_fields, "reason"]),
            f"`{tool.flag}`" if tool.flag else "",
        ]
        for tool in TOOLS.values()
    ]
    return f"""# Tools

{NOTE}

Every interface reaches these tools, under the same [rules](../explanation/rules.md).

## Capability matrix

- **Tier.** A `read` tool changes nothing. A `write-locked` tool acts as a writer, and whatever it
  does to a tree must pass the locks and the app's policy. An `admin` tool cannot be undone.
- **Firewall.** The firewall is the line between what a model may ask for and what only trusted code
  may. "Yes" means that generated input, such as a model's tool call, may drive the tool. MCP hides
  the other tools unless they are switched on. An `apply` or an archive can hold only writes that
  can be undone, so saving and replaying allow nothing that single writes would not.

{table(["Tool", "Contract", "Tier", "Part in transactions", "Firewall"], matrix)}

## Arguments and answers

`?` marks an optional argument. Every answer has `ok`. A refusal has `ok: false`, a
[`reason`](../explanation/rules.md#refusals), a `message`, and the tool's flag as false.
`changes` comes with
[`dryRun`](../how-to/history.md#dry-runs). Times are milliseconds since 1970, on Redis's clock.

{table(["Tool", "Arguments", "Answer", "Flag"], shapes)}
"""


def default_of(name, field):
    value = field.default
    if field.default_factory:
        return "your data folder"
    if value in (None, [], {}):
        return ""
    if name.endswith("_bytes"):
        return f"{value // MIB} MiB"
    return f"`{str(value).lower()}`"


def settings_page():
    rows = [
        [f"`{name}`", default_of(name, field), field.description]
        for name, field in Settings.model_fields.items()
    ]
    return f"""# Settings

{NOTE}

A setting comes from the first of these that has it:

1. a keyword argument: `takeback.connect(lock_ttl=60)`
2. a variable: `TAKEBACK_LOCK_TTL=60`, with lists and tables as JSON
3. a TOML file such as [config/takeback.toml](../../config/takeback.toml), named by `config=`,
   `--config` or `TAKEBACK_CONFIG`

Times are in seconds and may be fractions. Sizes are in bytes. A call obeys the limits and timers of
the process that makes it, so give all nodes and workers the same ones.

{table(["Setting", "Default", "Meaning"], rows)}
"""
