"""Which processes `takeback as-agent` gives one session."""

from takeback_workers import one_writer


def test_containers_with_one_hostname_and_pid_get_sessions_of_their_own(tmp_path, monkeypatch):
    link = tmp_path / "pid"
    monkeypatch.setattr(one_writer, "_PID_NAMESPACE", link)

    def session():
        return one_writer.environment_for("ada")["TAKEBACK_SESSION_ID"]

    def session_in(namespace):
        link.unlink(missing_ok=True)
        link.symlink_to(f"pid:[{namespace}]")
        return session()

    assert session() == session()  # on a platform without namespaces
    assert session_in(1) == session_in(1) != session_in(2)
