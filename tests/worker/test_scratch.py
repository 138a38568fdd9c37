import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from birdbin.worker.scratch import ScratchStore

FRAME = pl.DataFrame({"\0line": [1, 2], "^a.*$": ["é", None], "fraction": [0.5, float("nan")], "none": None})


@pytest.mark.parametrize("frame", [FRAME, FRAME.clear(), pl.DataFrame()])
def test_a_frame_round_trips(tmp_path, frame):
    scratch = ScratchStore(tmp_path)
    scratch.save("finish", [frame, frame])
    first, second = scratch.load("finish")
    assert_frame_equal(first, frame)
    assert first is second


def test_a_constant_array_is_stored_as_one_value(tmp_path):
    scratch = ScratchStore(tmp_path)
    scratch.save("constant", np.broadcast_to(2.5, 10**6))
    assert np.array_equal(scratch.load("constant"), np.full(10**6, 2.5))
    assert next(tmp_path.rglob("*.pickle")).stat().st_size < 1000
