"""Locate or install CmdStan, and compile each model once. Importing this module loads no heavy library."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

lazy import cmdstanpy
lazy from filelock import BaseFileLock, FileLock

from birdbin.errors import ConfigurationError, InvalidInputError

MODEL_PATH = Path(__file__).with_name("bird.stan")
CMDSTAN_PACKAGE = "cmdstan>=2.37"  # the oldest version that cmdstanpy supports


def require_stan() -> Path:
    """Return CmdStan's directory. Without one the method is an invalid choice: raise `InvalidInputError`."""
    if cmdstan := find_cmdstan():
        return cmdstan
    raise InvalidInputError(
        "Method bird-mcmc requires CmdStan, which is not installed. Run `birdbin setup-stan`, "
        "or choose bird-published, which computes the same posterior without sampling."
    )


def find_cmdstan() -> Path | None:
    """Return the installation at ``CMDSTAN`` if that is set, or else the one that `install_stan` linked."""
    directory = Path(os.environ.get("CMDSTAN") or _get_cache_directory() / "cmdstan")
    return directory.resolve() if (directory / "makefile").is_file() else None


def install_stan() -> Path:
    """Install CmdStan if it is missing, compile the model, and return the executable."""
    with _create_lock("install"):
        if not (cmdstan := find_cmdstan()):
            if configured := os.environ.get("CMDSTAN"):
                raise ConfigurationError(
                    f"CMDSTAN is {configured}, which is not a CmdStan installation. Correct or unset it."
                )
            cmdstan = _download_cmdstan()
        link = _get_cache_directory() / "cmdstan"
        link.unlink(missing_ok=True)
        link.symlink_to(cmdstan)
    return ensure_executable()


def ensure_executable(model: Path = MODEL_PATH) -> Path:
    """Return the executable of `model`, compiling it unless it is cached under the hash of its inputs."""
    cmdstan = require_stan()
    build_inputs = model.read_bytes() + bytes(cmdstan) + (cmdstan / "makefile").read_bytes()
    name = f"{model.stem}-{hashlib.sha256(build_inputs).hexdigest()[:16]}"
    executable = _get_cache_directory() / name / model.stem
    if not executable.exists():
        with _create_lock(name):
            if not executable.exists():
                _compile_model(model, cmdstan, executable)
    return executable


def _get_cache_directory() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "birdbin", "stan")
    return Path(os.environ.get("BIRDBIN_STAN_DIR") or default).absolute()


def _create_lock(name: str) -> BaseFileLock:
    _get_cache_directory().mkdir(parents=True, exist_ok=True)
    return FileLock(_get_cache_directory() / f"{name}.lock")


def _download_cmdstan() -> Path:
    directory = _get_cache_directory()
    if " " in str(directory):
        raise ConfigurationError(
            f"CmdStan cannot be built in {directory}, which contains a space. "
            "Set BIRDBIN_STAN_DIR to a path without spaces."
        )
    if client := next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None):
        prefix = directory / "conda"
        shutil.rmtree(prefix, ignore_errors=True)  # left by an interrupted installation
        command = [client, "create", "--yes", "--prefix", str(prefix), "--override-channels"]
        if status := subprocess.run([*command, "--channel", "conda-forge", CMDSTAN_PACKAGE]).returncode:
            raise ConfigurationError(
                f"{client} could not install CmdStan from conda-forge (exit status {status}). "
                "See its output above."
            )
        return prefix / "bin" / "cmdstan"
    if not cmdstanpy.install_cmdstan(dir=str(directory), progress=sys.stderr.isatty()):
        raise ConfigurationError(
            "CmdStan could not be downloaded and built. That requires network access, make and a C++ "
            "compiler; with micromamba or conda on PATH it requires only network access."
        )
    return Path(cmdstanpy.cmdstan_path())


def _compile_model(model: Path, cmdstan: Path, executable: Path) -> None:
    """Build in a staging directory and then rename it, so that an interrupted build is never cached."""
    staging_directory = executable.parent.with_suffix(".building")
    shutil.rmtree(staging_directory, ignore_errors=True)
    staging_directory.mkdir()
    cmdstanpy.set_cmdstan_path(str(cmdstan))
    # conda installs CmdStan beside the make and compiler that built it, which may not be on PATH.
    compiler = next(cmdstan.parent.glob("*-conda-*-c++"), None)
    if make := shutil.which("make", path=cmdstan.parent):
        cmdstanpy.set_make_env(make)
    try:
        cmdstanpy.compile_stan_file(
            shutil.copy(model, staging_directory), cpp_options={"CXX": str(compiler)} if compiler else None
        )
    except ValueError as error:
        raise ConfigurationError(f"CmdStan in {cmdstan} could not compile {model.name}: {error}") from None
    shutil.rmtree(executable.parent, ignore_errors=True)
    staging_directory.rename(executable.parent)
