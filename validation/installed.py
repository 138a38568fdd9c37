"""Check that birdbin works outside the checkout, installed from a wheel and from a git URL.

    python -m validation.installed

Both are built from the last commit. setuptools silently omits an undiscovered package or an unlisted file
type, so the wheel's contents are also compared with the tracked files.
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from validation.report import print_table, report_targets
from validation.servers import Service

ROOT = Path(__file__).resolve().parents[1]
PACKAGE_DIRECTORIES = ("src/birdbin", "app", "worker", "stan", "templates", "static")
UV_COMMAND = [sys.executable, "-m", "uv", "--quiet"]


def build_wheel(directory):
    """Clone the repository into `directory`, build the wheel there, and return its path."""
    subprocess.run(["git", "clone", "--quiet", ROOT, directory / "clone"], check=True)
    subprocess.run([*UV_COMMAND, "build", "--wheel", "--out-dir", directory, directory / "clone"], check=True)
    return next(directory.glob("*.whl"))


def contains_tracked_files(wheel, clone):
    """Return whether `wheel` contains exactly the package files tracked in `clone`."""
    tracked_paths = subprocess.check_output(
        ["git", "ls-files", *PACKAGE_DIRECTORIES], cwd=clone, text=True
    ).splitlines()
    expected = {
        f"birdbin/{name.removeprefix('src/birdbin/')}"
        for name in tracked_paths
        if not (clone / name).is_symlink()
    }
    with zipfile.ZipFile(wheel) as archive:
        actual = {name for name in archive.namelist() if ".dist-info/" not in name}
    for name in sorted(expected ^ actual):
        print(f"Only in {'git' if name in expected else 'the wheel'}: {name}")
    return expected == actual


def can_serve_both_analyses(directory, source):
    """Install `source` in a new environment, and return whether its service runs effects and imbalance."""
    subprocess.run([*UV_COMMAND, "venv", "--python", sys.executable, directory / "venv"], check=True)
    constraints = ["--constraint", ROOT / "requirements.lock"]
    subprocess.run(
        [*UV_COMMAND, "pip", "install", "--python", directory / "venv", *constraints, source], check=True
    )
    service = Service(directory)
    service.command = [directory / "venv/bin/birdbin", "serve"]
    with service:
        for study in ("effects", "imbalance"):
            counts, simulated = (
                directory / f"{study}.tsv",
                service.run("simulate", study=study, variants=1000),
            )
            counts.write_bytes(service.download_result(simulated["id"]))
            job = service.run(study, counts)
            if job["state"] != "succeeded" or not service.client.get(f"/jobs/{job['id']}").is_success:
                print(job["error"], service.log)
                return False
    return True


def main():
    """Print the report, and exit with status 1 if a check fails."""
    with tempfile.TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory)
        wheel, url = build_wheel(directory), f"git+{(directory / 'clone').as_uri()}"
        checks = {
            "The wheel contains exactly the tracked files": contains_tracked_files(
                wheel, directory / "clone"
            ),
            "From the wheel, the service runs both jobs": can_serve_both_analyses(directory / "wheel", wheel),
            "From a git URL, the service runs both jobs": can_serve_both_analyses(directory / "git", url),
        }
    print_table("Installed outside the checkout", ["Check", "Passed"], checks.items())
    sys.exit(report_targets(checks))


if __name__ == "__main__":
    main()
