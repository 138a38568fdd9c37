"""The broker and database URLs that operators use, against servers on loopback."""

import subprocess

import psycopg
import pytest

from birdbin.errors import ConfigurationError
from birdbin.jobs.search import JobQuery, search_jobs
from birdbin.jobs.settings import Settings
from birdbin.jobs.store import JobStore
from birdbin.jobs.submission import Submission
from validation.servers import Redis, find_free_port


@pytest.fixture
def open_store(tmp_path):
    return lambda **settings: JobStore.open(Settings(data_dir=tmp_path / "data", **settings))


def test_redis_certificate_and_host_name_are_verified(open_store, require, tmp_path):
    require(Redis.executable, "Redis")
    certificate, key, port = tmp_path / "certificate.pem", tmp_path / "key.pem", find_free_port()
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=redis -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    server = Redis(tmp_path)
    server.command += ["--tls-port", str(port), "--tls-auth-clients", "no"]
    server.command += ["--tls-cert-file", str(certificate), "--tls-key-file", str(key)]
    with server:
        trust = f"?ssl_ca_certs={certificate}"
        assert open_store(broker_url=f"rediss://127.0.0.1:{port}/0{trust}").broker.count_messages()
        for url in (f"rediss://127.0.0.1:{port}/0", f"rediss://localhost:{port}/0{trust}"):
            with pytest.raises(ConfigurationError, match="Cannot verify the certificate"):
                open_store(broker_url=url)


@pytest.mark.parametrize("name", ["CELERY_BROKER_URL", "CELERY_BROKER_WRITE_URL", "CELERY_RESULT_BACKEND"])
def test_celery_variables_are_ignored(open_store, monkeypatch, name):
    monkeypatch.setenv(name, f"redis://127.0.0.1:{find_free_port()}/0")
    store = open_store()
    store.submit("lab", Submission("simulate"))
    assert store.broker.count_messages() == {"quick": 1, "long": 0}


@pytest.mark.parametrize("variant", ["scheme", "hosts", "encoding"])
def test_postgresql_variants_store_jobs(open_store, postgres, variant):
    url = postgres.create_database("SQL_ASCII" if variant == "encoding" else "UTF8")
    if variant == "scheme":
        url = url.replace("postgresql:", "postgres:")
    if variant == "hosts":
        url = url.replace("@", f"@127.0.0.1:{find_free_port()},")
    store = open_store(database_url=url)
    job = store.submit("Keleş", Submission("simulate", name="TNF-α"))
    assert store.get("Keleş", job.id).name == "TNF-α"
    assert search_jobs(store.engine, "Keleş", JobQuery("tnf-Α")) == [job.id]
    store.engine.dispose()


def test_postgresql_misconfiguration_is_named(open_store, postgres):
    url = postgres.create_database()
    with psycopg.connect(url) as connection:
        connection.execute("CREATE ROLE guest LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    for invalid_url, message in {
        url.replace("birdbin@", "guest@"): "permission denied for schema public. Its owner can run: GRANT",
        postgres.create_database("LATIN1"): "encoding, LATIN1",
        url.replace("birdbin@", "birdbin:100%secret@"): "percent-encode",
    }.items():
        with pytest.raises(ConfigurationError, match=message) as error:
            open_store(database_url=invalid_url)
        assert "secret" not in str(error.value)
