"""Settings: keyword arguments win over `TAKEBACK_*` variables, which win over the TOML file."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

import platformdirs
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ImportString,
    SecretStr,
    ValidationError,
    WrapValidator,
)

from takeback.errors import ConfigurationError

Seconds = Annotated[float, Field(ge=0.001, le=10 * 365 * 86_400, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1, le=2**40)]
# Redis takes no string over 512 MiB, and a transaction is stored as one.
Bytes = Annotated[int, Field(ge=1, le=2**28)]
MIB = 2**20
DEEPEST_VALUE, DEEPEST_TREE = 256, 300
MOST_OPS = 100_000


def _full_path(path: Path) -> Path:
    try:
        return path.expanduser().resolve()
    except (RuntimeError, OSError) as error:
        raise ValueError(f"cannot make a full path of {path}: {error}") from None


def _importing(value: Any, load: Callable[[Any], Any]) -> Any:
    try:
        return load(value)
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
    except (Exception, SystemExit) as error:  # A module may raise anything as it is imported.
        cause = f"importing it raised {type(error).__name__}: {error}"
    raise ValueError(
        f"{cause}. Give module:function, where the module is importable, e.g. on PYTHONPATH."
    )


Port = Annotated[int, Field(ge=0, le=65535)]
Hook = Annotated[ImportString[Callable[..., Any]], WrapValidator(_importing)]


class Settings(BaseModel):
    """Every setting. The descriptions are the source of `docs/reference/settings.md`."""

    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True)

    redis_url: str | None = Field(
        default=None, repr=False, description="The server. Unset: the embedded one."
    )
    queue_url: str | None = Field(
        default=None, repr=False, description="RQ's Redis. Unset: the same server."
    )
    data_dir: Annotated[Path, AfterValidator(_full_path)] = Field(
        default_factory=lambda: platformdirs.user_data_path("takeback"),
        description="Where the embedded server keeps its data.",
    )
    embedded_fsync: Literal["always", "everysec", "no"] = Field(
        default="always",
        description="When the embedded server syncs: `always`, or for speed `everysec` or `no`.",
    )
    namespace: str = Field(
        default="takeback",
        max_length=100,
        pattern=r"^[\w.:-]+$",
        description="Prefix of every key but RQ's own, and the name of the RQ queue.",
    )
    policies: dict[str, Hook] = Field(
        default={}, description="Policy hooks by name: callables, or `module:function`."
    )

    max_stack_depth: Count = Field(default=100, description="Entries on one undo stack.")
    max_stack_bytes: Count = Field(
        default=128 * MIB, description="Size of one undo stack. Its newest entry always stays."
    )
    max_ops_per_transaction: int = Field(
        default=1000, ge=1, le=MOST_OPS, description="Ops in one transaction."
    )
    max_components_per_transaction: Count = Field(
        default=21_000,
        description="Components that one transaction creates, removes or changes.",
    )
    max_label_chars: Count = Field(
        default=200, description="Length of a label, or of a transaction's or archive's name."
    )
    max_op_payload_bytes: Bytes = Field(default=4 * MIB, description="What one op writes.")
    max_reverse_payload_bytes: Bytes = Field(
        default=16 * MIB, description="What one op overwrites or removes."
    )
    max_transaction_bytes: Bytes = Field(
        default=24 * MIB, description="One transaction with its reverses."
    )
    max_tree_bytes: Bytes = Field(
        default=64 * MIB,
        description="An app's first tree, or what is read of a hosted one at once.",
    )
    max_nesting: int = Field(
        default=128,
        ge=1,
        le=DEEPEST_VALUE,
        description="Lists and objects inside one another in a value.",
    )
    max_tree_depth: int = Field(default=256, ge=1, le=DEEPEST_TREE, description="Levels in a tree.")
    journal_max_bytes: Count = Field(
        default=128 * MIB,
        description="Size of a new app's journal with its indexes. Each app stores its own.",
    )

    lock_ttl: Seconds = Field(default=300, description="Idle time that ends a writer's locks.")
    transaction_timeout: Seconds = Field(
        default=900, description="Idle time that ends an open transaction."
    )
    session_ttl: Seconds = Field(default=3600, description="Idle time that ends a session.")
    closed_page_ttl: Seconds = Field(
        default=7 * 86400, description="How long a closed page's history is kept."
    )
    sweep_interval: Seconds = Field(default=30, description="Time between sweep jobs.")
    host_lease_ttl: Seconds = Field(
        default=5, description="Silence after which another node may host an app."
    )
    call_timeout: Seconds = Field(
        default=30, description="How long a call waits for a hosted app's answer."
    )
    retry_timeout: Seconds = Field(
        default=20,
        description="How long a request is resent before `Unavailable` is raised. Unless it is "
        "set, that is 2 where no failover is possible.",
    )
    socket_timeout: Seconds = Field(default=10, description="How long Redis may take to answer.")
    replicate_every_write: bool = Field(
        default=True,
        description="Where there is a replica, acknowledge a write only once it has it. If false, "
        "only saves and changes to apps wait.",
    )
    replica_timeout: Seconds = Field(default=2, description="How long to wait for that replica.")
    job_retry_timeout: Seconds = Field(
        default=60, description="How long a job is tried again while its app is out of reach."
    )
    job_result_ttl: Seconds = Field(default=86_400, description="How long a job's result is kept.")

    agent_id: str | None = Field(
        default=None, description="Who the command line and MCP over stdio write as."
    )
    session_id: str | None = Field(
        default=None, description="Their session. Set it to resume one after a restart."
    )
    token_public_key: str | None = Field(
        default=None,
        description="Ed25519 public key (PEM) for agents' tokens: API, gateway, MCP over HTTP.",
    )
    allowed_origins: list[str] = Field(
        default=[], description="Web origins, beyond loopback, whose pages may connect."
    )
    allowed_hosts: list[str] = Field(
        default=[], description="Host names, beyond loopback, that the HTTP servers answer to."
    )
    max_frame_bytes: Bytes = Field(
        default=32 * MIB, description="One frame at the gateway, or one HTTP request's body."
    )
    max_event_streams: Count = Field(default=10_000, description="Event streams on one API node.")
    api_port: Port = Field(default=8780, description="Where the API listens.")
    page_module_url: str = Field(
        default="/takeback-page.mjs",
        description="Where a page's own origin serves the page module, if its CSP needs that.",
    )
    gateway_port: Port = Field(default=8081, description="Where the gateway listens.")
    dashboard_port: Port = Field(default=9181, description="Where the dashboard listens.")
    dashboard_user: str = Field(default="operator", description="The dashboard's login.")
    dashboard_password: SecretStr | None = Field(
        default=None, description="Its password. Needed to bind anything but loopback."
    )

    def __init__(self, **given: Any) -> None:
        super().__init__(**{**_read_variables(), **given})


def load_settings(config: str | os.PathLike[str] | None = None, **overrides: Any) -> Settings:
    """Read the settings. `config`, else `TAKEBACK_CONFIG`, names the TOML file, if there is one."""
    if not isinstance(config, str | os.PathLike | None):
        raise ConfigurationError("config must be the path of a TOML file.")
    path = config or os.environ.get("TAKEBACK_CONFIG")
    from_file = _read_toml(Path(path)) if path else {}
    given = {name: value for name, value in overrides.items() if value is not None}
    try:
        return Settings(**{**from_file, **_read_variables(), **given})
    except ValidationError as error:
        # Values stay out of the message: a URL may hold a password.
        faults = (
            f"{'.'.join(map(str, fault['loc']))}: "
            + (
                "no such setting"
                if fault["type"] == "extra_forbidden"
                else fault["msg"].replace("Value error, ", "")
            )
            for fault in error.errors()
        )
        raise ConfigurationError(f"Bad setting {'; '.join(faults)}") from None


def settings_for(url: str | None, settings: dict[str, Any]) -> Settings:
    """From the arguments of `connect`."""
    return load_settings(**(settings if url in (None, "") else {**settings, "redis_url": url}))


def _read_variables() -> dict[str, Any]:
    """pydantic-settings would do this, but importing it takes a sixth of a `takeback call`."""
    texts = {name.upper(): text for name, text in os.environ.items()}
    values = {}
    for name, field in Settings.model_fields.items():
        if text := texts.get(f"TAKEBACK_{name.upper()}"):
            is_json = get_origin(field.annotation) in (dict, list)
            values[name] = _read_json(name, text) if is_json else text
    return values


def _read_json(name: str, text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise ConfigurationError(f"Bad setting {name}: its variable must hold JSON.") from None
    except RecursionError:
        raise ConfigurationError(f"Bad setting {name}: its variable nests too deeply.") from None


def _read_toml(path: Path) -> dict[str, Any]:
    import tomllib  # Most programs have no file, and start sooner without it.

    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigurationError(f"Cannot read settings file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigurationError(f"Settings file {path} is not UTF-8; save it as UTF-8.") from None
    except RecursionError:
        raise ConfigurationError(f"Settings file {path} nests too deeply.") from None
    except ValueError as error:
        raise ConfigurationError(f"Settings file {path} is not valid TOML: {error}") from None
    if unknown := values.keys() - Settings.model_fields.keys():
        raise ConfigurationError(f"Settings file {path}: no such setting: {min(unknown)}")
    return values
