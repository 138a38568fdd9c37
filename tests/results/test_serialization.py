import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from birdbin.errors import ConfigurationError
from birdbin.results.result import Result
from birdbin.results.serialization import LAYOUT_VERSION, load_result, read_manifest, save_result

TABLE = pl.DataFrame({"variant": ["a", "b"], "log2_effect": [0.5, None]})
RESULT = Result(TABLE, {"job": "effects", "headline": "Two variants."}, {"first": TABLE.lazy().head(1)})


@pytest.fixture
def directory(tmp_path):
    save_result(RESULT, tmp_path, {"xlsx", "bed"}, lambda path: path.open("wb"))
    return tmp_path


def test_a_result_round_trips(directory):
    loaded = load_result(directory)
    assert loaded.summary == RESULT.summary
    assert_frame_equal(loaded.table, TABLE)
    assert_frame_equal(loaded.tables["first"], TABLE.head(1))


def test_the_manifest_keeps_its_stored_keys(directory):
    expected = {"layout": 1, "tables": ["first"], "impossible_formats": ["bed", "xlsx"]}
    assert read_manifest(directory) == expected | {"summary": RESULT.summary}


def test_a_newer_layout_is_rejected(directory):
    (directory / "manifest.json").write_text(json.dumps({"layout": LAYOUT_VERSION + 1}))
    with pytest.raises(ConfigurationError, match="newer birdbin"):
        load_result(directory)
