import datetime
import ipaddress

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from takeback.settings import load_settings
from takeback.transport import open_transport
from tests.support.servers import HOST, RedisServer, free_port
from tests.transport.commands import LoopTransport


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path / "redis") as started:
        yield started


@pytest.fixture(params=[open_transport, LoopTransport], ids=["sync", "async"])
def connect(request, tmp_path):
    """Opens transports of either driver, behind the sync interface."""
    opened = []

    def connect(url, **settings):
        settings = {"data_dir": tmp_path / "data", **settings}
        opened.append(request.param(load_settings(redis_url=url, **settings)))
        return opened[-1]

    yield connect
    for transport in opened:
        transport.close()


@pytest.fixture
def tls_server(tmp_path):
    """Its certificate signs itself, and serves as the client's too."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(HOST))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, encoding = tmp_path / "tls.pem", serialization.Encoding.PEM
    pem.write_bytes(
        certificate.public_bytes(encoding)
        + key.private_bytes(
            encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
    )
    port = free_port()
    files = ("--tls-cert-file", pem, "--tls-key-file", pem, "--tls-ca-cert-file", pem)
    with RedisServer(tmp_path / "redis", "--tls-port", port, *files):
        yield f"rediss://{HOST}:{port}", pem
