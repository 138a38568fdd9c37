import io
import re
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from birdbin.analyses.registry import ANALYSES
from birdbin.errors import ConfigurationError, InvalidInputError
from birdbin.jobs.schema import metadata
from birdbin.jobs.settings import Settings
from birdbin.jobs.steps import StepStore
from birdbin.jobs.store import JobStore, QueueFullError
from birdbin.jobs.submission import MAX_QUICK_UPLOAD_BYTES, Submission, Upload, choose_queue


def build_submission(content=b"counts", name="counts.tsv", key=None, **options):
    return Submission("effects", options, [Upload("counts", name, io.BytesIO(content))], idempotency_key=key)


def list_stored_files(store):
    directories = (store.directory.jobs, store.directory.scratch, store.directory.staging)
    return [path for directory in directories for path in directory.rglob("*")]


def test_the_migrations_match_the_schema(store):
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_job_queued_in_schema_revision_1_is_claimed_after_the_upgrade(store):
    job = store.submit("lab", build_submission())
    with store.engine.begin() as connection:
        connection.execute(sql.text("DROP TABLE deleted_jobs"))
        connection.execute(sql.text("ALTER TABLE steps DROP COLUMN not_before"))
        connection.execute(sql.text("UPDATE alembic_version SET version_num = '1'"))
    upgraded = JobStore.open(store.settings)
    assert StepStore(upgraded.engine).claim("quick").job.id == job.id
    upgraded.engine.dispose()


def test_a_newer_schema_revision_is_rejected(store):
    with store.engine.begin() as connection:
        connection.execute(sql.text("UPDATE alembic_version SET version_num = 'later'"))
    with pytest.raises(ConfigurationError, match="newer birdbin"):
        JobStore.open(store.settings)


def test_a_job_keeps_its_options_and_its_file_names(store):
    job = store.submit("lab", build_submission(b"abc", "HepG2 run 1.tsv", fdr="0.1", dna="a, b"))
    assert store.get("lab", job.id) == job
    assert (job.state, job.name, job.options) == (
        "queued",
        "HepG2 run 1.tsv",
        {"fdr": 0.1, "dna": ["a", "b"]},
    )
    [(field, path)] = store.list_input_paths(job)
    assert (field, path.name, path.read_bytes()) == ("counts", "HepG2 run 1.tsv", b"abc")


def test_a_lab_has_only_its_own_jobs_newest_first(store):
    first, other, second = (store.submit(lab, build_submission()) for lab in ("ours", "theirs", "ours"))
    assert store.list_jobs("ours") == [second, first]
    assert store.get_jobs([first.id, "missing"]) == [first]
    assert store.get("ours", other.id) is None
    assert store.get("ours", "\0") is None


def test_an_invalid_job_leaves_no_row_or_file(store):
    with pytest.raises(InvalidInputError, match="fdr"):
        store.submit("lab", build_submission(fdr=2))
    assert (store.count_jobs("lab"), list_stored_files(store)) == (0, [])


def test_deleting_removes_the_files(store):
    store.delete(store.submit("lab", build_submission()).id)
    assert (store.count_jobs("lab"), list_stored_files(store)) == (0, [])


def test_a_job_can_be_deleted_when_the_disk_is_full(store):
    job = store.submit("lab", build_submission())

    @sql.event.listens_for(store.engine, "commit")
    def raise_if_files_remain(_):
        if (store.directory.jobs / job.id).exists():
            raise sql.exc.OperationalError(None, None, OSError("database or disk is full"))

    store.delete(job.id)
    assert (store.count_jobs("lab"), list_stored_files(store)) == (0, [])


def test_concurrent_retries_create_one_job(store):
    with ThreadPoolExecutor(6) as pool:
        ids = set(pool.map(lambda _: store.submit("lab", build_submission(key="once")).id, range(6)))
    assert (
        ids
        == {directory.name for directory in store.directory.jobs.iterdir()}
        == {store.list_jobs("lab")[0].id}
    )
    assert store.submit("another lab", build_submission(key="once")).id not in ids


@pytest.mark.parametrize("change", [{"content": b"other!"}, {"fdr": 0.2}])
def test_an_idempotency_key_cannot_be_reused_for_another_job(store, change):
    store.submit("lab", build_submission(key="once"))
    with pytest.raises(InvalidInputError, match="different job"):
        store.submit("lab", build_submission(key="once", **change))


def test_a_full_queue_rejects_new_jobs_of_that_lab_alone(tmp_path):
    store = JobStore.open(Settings(data_dir=tmp_path, max_queued_jobs=1))
    job = store.submit("lab", build_submission(key="once"))
    with pytest.raises(QueueFullError):
        store.submit("lab", build_submission())
    assert store.submit("lab", build_submission(key="once")) == job
    store.submit("another lab", build_submission())
    store.cancel(job.id)
    store.submit("lab", build_submission())


@pytest.mark.parametrize(
    ("kind", "options", "upload_bytes", "expected"),
    [
        ("effects", {}, MAX_QUICK_UPLOAD_BYTES, "quick"),
        ("effects", {}, MAX_QUICK_UPLOAD_BYTES + 1, "long"),
        ("effects", {"method": "bird-mcmc"}, 1, "long"),
        ("roc", {}, 0, "long"),
    ],
)
def test_the_queue_follows_upload_size_and_declared_capabilities(kind, options, upload_bytes, expected):
    analysis = ANALYSES[kind]
    assert choose_queue(analysis, analysis.options.parse(options), upload_bytes) == expected


def test_the_data_directory_is_private(tmp_path):
    store = JobStore.open(Settings(data_dir=tmp_path / "an odd? 100% #name"))
    store.submit("lab", build_submission())
    assert stat.S_IMODE(store.directory.root.stat().st_mode) == 0o700
    assert stat.S_IMODE(store.directory.database.stat().st_mode) == 0o600
    assert store.broker.count_messages() == {"quick": 1, "long": 0}
    assert list(tmp_path.iterdir()) == [store.directory.root]


@given(st.text() | st.sampled_from(["../../x", "C:\\Users\\a.tsv", "..", "é" * 400 + ".tsv", "a\0b", "-"]))
def test_any_upload_gets_a_safe_file_name(original_name):
    name = Upload("counts", original_name, io.BytesIO()).name
    assert name.isprintable()
    assert not set(name) & set("/\\*?")
    assert not name.startswith(".")
    assert 0 < len(name.encode()) < 255


@pytest.mark.parametrize(
    ("settings", "needs_key"),
    [
        ({}, False),
        ({"host": "::1"}, False),
        ({"host": "0.0.0.0"}, True),
        ({"allowed_hosts": "birdbin.example.org"}, True),
        ({"host": "0.0.0.0", "require_key": False}, False),
    ],
)
def test_a_key_is_needed_unless_only_loopback_can_connect(settings, needs_key):
    assert Settings(**settings).needs_key == needs_key


def test_an_invalid_setting_is_named_in_the_error(monkeypatch):
    monkeypatch.setenv("BIRDBIN_MAX_UPLOAD_MB", "lots")
    with pytest.raises(ConfigurationError, match="BIRDBIN_MAX_UPLOAD_MB"):
        Settings.load()


def test_the_manual_lists_every_setting_with_its_description():
    manual = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text()
    documented = dict(re.findall(r"^\| `BIRDBIN_(\w+)` \|.*\| (.+) \|$", manual, re.M))
    assert documented == {name.upper(): field.description for name, field in Settings.model_fields.items()}
