import subprocess
import sys

import pytest

import takeback
from takeback.settings import load_settings


def test_keywords_win_over_variables_which_win_over_the_file(tmp_path, monkeypatch):
    file = tmp_path / "takeback.toml"
    text = 'lock_ttl = 1\r\nsession_ttl = 1\r\nnamespace = "größe"\r\n'
    text += '[policies]\r\np = "builtins:max"\r\n'
    file.write_bytes(text.encode("utf-8-sig"))
    monkeypatch.setenv("TAKEBACK_CONFIG", str(file))
    monkeypatch.setenv("TAKEBACK_LOCK_TTL", "2")
    monkeypatch.setenv("TAKEBACK_SESSION_TTL", "2.5")
    settings = load_settings(lock_ttl=3)
    assert (settings.lock_ttl, settings.session_ttl, settings.namespace) == (3, 2.5, "größe")
    assert settings.policies == {"p": max}


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"lock_ttl": 0}, "lock_ttl"),
        ({"lock_ttl": float("nan")}, "lock_ttl"),
        ({"max_stack_depth": "many"}, "max_stack_depth"),
        ({"lock_tll": 1}, "lock_tll: no such setting"),
        ({"namespace": "{a}"}, "namespace"),
        ({"policies": {"p": "no.such:module"}}, "policies.p.*PYTHONPATH"),
        ({"data_dir": "~nobodyx/a"}, "data_dir"),
        ({"data_dir": "a\0"}, "data_dir"),
        ({"gateway_port": 70_000}, "gateway_port"),
        ({"config": "no-such-file.toml"}, "no-such-file.toml"),
    ],
)
def test_a_bad_setting_is_named(given, named):
    with pytest.raises(takeback.ConfigurationError, match=named):
        takeback.connect("memory://", **given)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("a = 1\nlock_ttl = ", "TOML"),
        ("lockttl = 1", "lockttl"),
        pytest.param("a = " + "[" * 5000, "too deeply", id="deep"),
        pytest.param("a = " + "9" * 5000, "TOML", id="long"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, named):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(takeback.ConfigurationError, match=named):
        load_settings(tmp_path / "s.toml")


def test_importing_the_library_loads_no_framework_sdk_or_installer():
    listing = "import sys, takeback; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    heavy = {
        "flask",
        "mcp",
        "rattler",
        "rq",
        "fakeredis",
        "websockets",
        "typer",
        "takeback_workers",
    }
    assert heavy.isdisjoint(loaded)


@pytest.mark.parametrize("source", ["1 / 0", "def (", "raise SystemExit(3)", "import absent_x"])
def test_a_policy_module_that_fails_to_import_is_named(tmp_path, monkeypatch, source):
    (tmp_path / "broken_policy.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(takeback.ConfigurationError, match=r"policies\.p: .*PYTHONPATH"):
        load_settings(policies={"p": "broken_policy:check"})


def test_a_variable_that_nests_too_deeply(monkeypatch):
    monkeypatch.setenv("TAKEBACK_ALLOWED_HOSTS", "[" * 50_000)
    with pytest.raises(takeback.ConfigurationError, match="too deeply"):
        load_settings()


def test_data_dir_is_made_a_full_path(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert load_settings(data_dir="~/a").data_dir == tmp_path.resolve() / "a"


def test_a_bad_variable_is_named_by_the_command_and_fails_no_import(monkeypatch):
    monkeypatch.setenv("TAKEBACK_LOCK_TTL", "soon")
    command = [sys.executable, "-m", "takeback_workers", "app", "list"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith("Error: Bad setting lock_ttl")
