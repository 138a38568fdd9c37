import os
import subprocess
import sys

import pytest

SCRIPT = """
from birdbin.numerics.compiled import compile_kernel

@compile_kernel
def add_one(value):
    return value + 1

print(add_one(1))
"""


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_read_only_installation_caches_in_a_private_temporary_directory(tmp_path, is_shared):
    (tmp_path / "kernel.py").write_text(SCRIPT)
    (blocker := tmp_path / "__pycache__").touch()  # unlike permissions, a file also stops root
    cache = tmp_path / f"birdbin-kernels-{os.getuid()}"
    if is_shared:
        cache.mkdir()
        cache.chmod(0o777)
    variables = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocker))
    environment = os.environ | variables | {"TMPDIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, tmp_path / "kernel.py"], env=environment) == b"2\n"
    (index_path,) = tmp_path.rglob("*.nbi")
    assert index_path.is_relative_to(cache) != is_shared
