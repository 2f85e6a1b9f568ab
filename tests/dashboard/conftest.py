from contextlib import ExitStack, closing

import pytest
import rq.serializers
from jinja2 import FileSystemBytecodeCache

from takeback.settings import load_settings
from takeback_workers.dashboard.backend import Backend
from takeback_workers.dashboard.server import create_app
from tests.dashboard.story import tell


@pytest.fixture(scope="session")
def compiled_templates(tmp_path_factory):
    return FileSystemBytecodeCache(str(tmp_path_factory.mktemp("templates")))


@pytest.fixture
def make_site(redis_url, namespace, monkeypatch, compiled_templates):
    """Makes a client of a dashboard in this process."""
    # The dashboard takes pickle away from RQ for good, and other tests need it back.
    monkeypatch.setattr(rq.serializers, "PickleSerializer", rq.serializers.PickleSerializer)
    with ExitStack() as stack:

        def make(host="127.0.0.1", **given):
            settings = load_settings(**{"redis_url": redis_url, "namespace": namespace, **given})
            app = create_app(stack.enter_context(closing(Backend(settings))), host)
            app.testing, app.jinja_env.bytecode_cache = True, compiled_templates
            return app.test_client()

        yield make


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture
def saved(real_client):
    return tell(real_client)
