"""Check the image's install script and the Compose file's commands, without a Docker engine.

    python -m validation.image

This runs docker/install on the build context, with the Dockerfile's environment. It then starts each of
birdbin's services, and its health check, as a process, with a real Redis and a PostgreSQL that requires the
generated password. Paths and addresses inside containers are mapped to local ones.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psycopg

from validation.report import print_table, report_targets
from validation.servers import Postgres, Redis, Service, Worker, find_free_port, wait_until

ROOT = Path(__file__).resolve().parents[1]


def read_compose_services():
    """Return the services as the Compose client parses them. It fails on an invalid file."""
    client = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    config = subprocess.check_output([*client, "config", "--format", "json"], cwd=ROOT)
    return json.loads(config)["services"]


def read_image_environment():
    """Return the variables of the Dockerfile's ENV instruction."""
    instruction = re.search(r"^ENV (.*?)\n\n", (ROOT / "Dockerfile").read_text(), re.S | re.M)[1]
    return {name: os.path.expandvars(value) for name, value in re.findall(r"(\w+)=(\S+)", instruction)}


def copy_build_context(destination):
    """Copy the files that .dockerignore admits to `destination`."""
    included_paths = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.M)
    for name in subprocess.check_output(
        ["git", "ls-files", "--cached", "--others", "--exclude-standard", *included_paths],
        cwd=ROOT,
        text=True,
    ).splitlines():
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, destination / name, follow_symlinks=False)


def require_password(postgres, password):
    """Create the database, and make `postgres` require `password`."""
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute(f"ALTER USER birdbin PASSWORD '{password}'")
        connection.execute("CREATE DATABASE birdbin")
        (postgres.directory / "data" / "pg_hba.conf").write_text("host all all 127.0.0.1/32 scram-sha-256\n")
        connection.execute("SELECT pg_reload_conf()")


def run_checks(directory, stack):
    """Install and start the services in `directory`, and return the outcome of each check."""
    redis, postgres, port = (
        stack.enter_context(Redis(directory)),
        stack.enter_context(Postgres()),
        find_free_port(),
    )
    local_values = {
        "/opt/birdbin": f"{directory}/opt",
        "/var/lib/birdbin": f"{directory}/volumes",
        "/home/birdbin": f"{directory}/home",
        "postgresql://birdbin@postgres:5432/": postgres.url.removesuffix("postgres"),
        "redis://redis:6379/0": redis.url,
        "0.0.0.0": "127.0.0.1",
        "8080": str(port),
    }
    config_json = json.dumps([read_image_environment(), read_compose_services()])
    image, services = json.loads(
        re.sub("|".join(map(re.escape, local_values)), lambda match: local_values[match[0]], config_json)
    )
    environment = os.environ | image
    for name in ("opt", "volumes/secrets", "home"):
        (directory / name).mkdir(parents=True)

    copy_build_context(directory / "source")
    subprocess.run(["docker/install"], cwd=directory / "source", env=environment, check=True)
    shutil.rmtree(directory / "source")
    kernel_files = sorted(Path(image["NUMBA_CACHE_DIR"]).rglob("*.nbc"))
    subprocess.run(services["password"]["command"], env=environment, check=True)
    require_password(
        postgres, Path(services["postgres"]["environment"]["POSTGRES_PASSWORD_FILE"]).read_text().strip()
    )

    web = Service(directory, port=port)
    loopback_settings = {"BIRDBIN_PORT": str(port), "BIRDBIN_REQUIRE_KEY": "true"}  # as on 0.0.0.0
    for server, service in ((web, services["web"]), (Worker(directory), services["worker"])):
        service_environment = environment | service["environment"] | loopback_settings
        server.command, server.popen_options = service["command"], {"env": service_environment}
        stack.enter_context(server)
        probe_type, *probe_command = service["healthcheck"]["test"]
        probe = {
            "args": probe_command,
            "shell": probe_type == "CMD-SHELL",
            "env": service_environment,
            "capture_output": True,
        }
        wait_until(lambda probe=probe: subprocess.run(**probe).returncode == 0)

    counts = directory / "counts.tsv"
    counts.write_bytes(web.download_result(web.run("simulate", variants=20)["id"]))
    return {
        "The first start creates a key": bool(web.key),
        "The service is ready": web.is_ready(),
        "`bird-published` runs": web.run("effects", counts, method="bird-published")["state"] == "succeeded",
        "`bird-mcmc` runs": web.run("effects", counts, method="bird-mcmc")["state"] == "succeeded",
        "No kernel is compiled after the install": bool(kernel_files)
        and kernel_files == sorted(Path(image["NUMBA_CACHE_DIR"]).rglob("*.nbc")),
    }


def main():
    """Print the report, and exit with status 1 if a check fails."""
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        checks = run_checks(Path(directory), stack)
    print_table("The image, as processes", ["Check", "Passed"], checks.items())
    sys.exit(report_targets(checks))


if __name__ == "__main__":
    main()
