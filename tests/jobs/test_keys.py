import pytest
import sqlalchemy as sql
from typer.testing import CliRunner

from birdbin import InvalidInputError
from birdbin.cli.program import create_program
from birdbin.jobs import schema
from birdbin.jobs.keys import KeyStore


def test_only_digests_are_stored(store):
    keys = KeyStore(store.engine)
    key = keys.add("Ada's lab")
    token = keys.open_session(key)
    assert keys.get_lab_by_key(key) == keys.get_lab_by_session(token) == "Ada's lab"
    assert keys.get_lab_by_key(key[:-1]) is keys.get_lab_by_key(token) is keys.get_lab_by_session(key) is None
    with store.engine.connect() as connection:
        rows = str([connection.execute(sql.select(table)).all() for table in (schema.keys, schema.sessions)])
    assert key[-16:] not in rows
    assert token not in rows


def test_revoking_a_key_ends_its_sessions_and_no_others(store):
    keys = KeyStore(store.engine)
    revoked_key, active_key = keys.add("lab", "old"), keys.add("lab")
    revoked_token, active_token = keys.open_session(revoked_key), keys.open_session(active_key)
    keys.revoke("old")
    assert keys.get_lab_by_key(revoked_key) is keys.get_lab_by_session(revoked_token) is None
    assert keys.open_session(revoked_key) is None
    assert keys.get_lab_by_session(active_token) == "lab"
    with pytest.raises(InvalidInputError, match="No active key"):
        keys.revoke("old")


def test_a_session_expires(store, monkeypatch):
    monkeypatch.setattr("birdbin.jobs.keys.SESSION_SECONDS", -1)
    keys = KeyStore(store.engine)
    assert keys.get_lab_by_session(keys.open_session(keys.add("lab"))) is None


def test_the_first_key_is_created_only_once(store):
    keys = KeyStore(store.engine)
    assert keys.get_lab_by_key(keys.add_first_key()) == "default"
    keys.revoke("first")
    assert keys.add_first_key() is None


def test_the_commands_add_list_and_revoke(store):
    environment = {
        "BIRDBIN_DATA_DIR": str(store.directory.root),
        "BIRDBIN_DATABASE_URL": store.settings.database_url,
    }

    def run_keys_command(*arguments):
        return (
            CliRunner()
            .invoke(create_program(), ["keys", *arguments], env=environment, catch_exceptions=False)
            .stdout
        )

    key = run_keys_command("add", "genomics").strip()
    assert KeyStore(store.engine).get_lab_by_key(key) == "genomics"
    key_id, lab, _, revoked = run_keys_command("list").splitlines()[1].split("\t")
    assert (lab, revoked) == ("genomics", "")
    run_keys_command("revoke", key_id)
    assert KeyStore(store.engine).get_lab_by_key(key) is None


@pytest.mark.parametrize("arguments", [["add", "lab"], ["list"], ["list", "--data-dir", "mistyped"]])
def test_the_commands_create_no_data_directory_by_accident(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(create_program(), ["keys", *arguments])
    assert "There is no job database at" in str(result.exception)
    assert list(tmp_path.iterdir()) == []


def test_adding_a_key_announces_a_new_database_and_lab(tmp_path):
    arguments = ["keys", "add", "genomics", "--data-dir", str(tmp_path)]
    first, second = (CliRunner().invoke(create_program(), arguments) for _ in range(2))
    assert "Creating" in first.stderr
    assert "'genomics' is a new lab" in first.stderr
    assert (second.stdout[:8], second.stderr) == ("birdbin_", "")


def test_another_spelling_of_a_lab_is_refused(store):
    keys = KeyStore(store.engine)
    keys.add("genomics core")
    for name in ("Genomics core", "genomics-core", "Default"):
        with pytest.raises(InvalidInputError, match="Use that spelling"):
            keys.add(name)
    assert keys.list_labs() == {"default", "genomics core"}
