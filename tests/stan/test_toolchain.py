import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cmdstanpy
import pytest

from birdbin.errors import ConfigurationError, InvalidInputError
from birdbin.stan import toolchain


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path, monkeypatch):
    """Provide an empty cache, with neither CmdStan nor a conda client."""
    monkeypatch.setenv("BIRDBIN_STAN_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("CMDSTAN", "")
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.fixture
def builds(monkeypatch):
    """Mock the compiler, and record its source files."""
    sources = []

    def compile_stan_file(source, **options):
        sources.append(source)
        Path(source).with_suffix("").touch()

    monkeypatch.setattr(cmdstanpy, "compile_stan_file", compile_stan_file)
    return sources


def make_cmdstan(directory, version="2.39"):
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "makefile").write_text(version)
    return directory


def make_client(directory, script):
    (directory / "micromamba").write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
    (directory / "micromamba").chmod(0o755)


def test_missing_cmdstan_error_names_the_setup_command():
    with pytest.raises(InvalidInputError, match="birdbin setup-stan"):
        toolchain.require_stan()


def test_importing_the_toolchain_loads_no_heavy_library():
    code = "import sys, birdbin.stan.toolchain; print({'numpy', 'cmdstanpy', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_an_existing_cmdstan_is_used_and_linked(tmp_path, monkeypatch, builds):
    existing = make_cmdstan(tmp_path / "existing")
    monkeypatch.setenv("CMDSTAN", str(existing))
    executable = toolchain.install_stan()
    monkeypatch.delenv("CMDSTAN")
    assert toolchain.find_cmdstan() == existing
    assert toolchain.install_stan() == executable
    assert len(builds) == 1


def test_an_invalid_cmdstan_variable_is_reported(tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "typo"))
    with pytest.raises(ConfigurationError, match="typo, which is not a CmdStan installation"):
        toolchain.install_stan()


def test_a_conda_client_installs_from_conda_forge(tmp_path, builds):
    make_client(tmp_path, 'mkdir -p "$4/bin/cmdstan"; echo "$@" > "$4/bin/cmdstan/makefile"')
    assert toolchain.install_stan().exists()
    assert "--channel conda-forge cmdstan" in (toolchain.require_stan() / "makefile").read_text()


def test_without_conda_cmdstanpy_installs(tmp_path, monkeypatch, builds):
    def install_cmdstan(dir, **options):
        cmdstanpy.set_cmdstan_path(str(make_cmdstan(Path(dir, "cmdstan-2.39"))))
        return True

    monkeypatch.setattr(cmdstanpy, "install_cmdstan", install_cmdstan)
    toolchain.install_stan()
    monkeypatch.delenv("CMDSTAN")
    assert toolchain.require_stan() == tmp_path / "cache" / "cmdstan-2.39"


def test_a_directory_with_a_space_is_rejected_before_downloading(tmp_path, monkeypatch):
    monkeypatch.setenv("BIRDBIN_STAN_DIR", str(tmp_path / "my cache"))
    with pytest.raises(ConfigurationError, match="contains a space"):
        toolchain.install_stan()


def test_a_failed_install_leaves_no_cmdstan(tmp_path):
    make_client(tmp_path, "exit 1")
    with pytest.raises(ConfigurationError, match="could not install CmdStan"):
        toolchain.install_stan()
    assert toolchain.find_cmdstan() is None


def test_a_model_is_built_once_until_it_or_cmdstan_changes(tmp_path, monkeypatch, builds):
    monkeypatch.setenv("CMDSTAN", str(make_cmdstan(tmp_path / "existing")))
    model = tmp_path / "model.stan"
    model.write_text("first")
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(toolchain.ensure_executable, [model] * 4))) == len(builds) == 1
    model.write_text("second")
    toolchain.ensure_executable(model)
    make_cmdstan(tmp_path / "existing", version="2.40")
    toolchain.ensure_executable(model)
    assert len(builds) == 3


def test_a_failed_build_is_not_cached(tmp_path, monkeypatch):
    def fail_halfway(source, **options):
        Path(source).with_suffix("").touch()
        raise ValueError("out of memory")

    monkeypatch.setenv("CMDSTAN", str(make_cmdstan(tmp_path / "existing")))
    monkeypatch.setattr(cmdstanpy, "compile_stan_file", fail_halfway)
    for _ in range(2):
        with pytest.raises(ConfigurationError, match="out of memory"):
            toolchain.ensure_executable()
