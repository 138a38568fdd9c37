"""Check the proxy and backup procedures of docs/deployment.md.

    python -m validation.operations

The page's own nginx block serves TLS on loopback. The backup commands run as processes against PostgreSQL
while a job is queued, and the backup is restored to an empty database and directory.
"""

import re
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

import birdbin
from validation.report import print_table, report_targets
from validation.servers import Postgres, Redis, Server, Service, find_free_port

DEPLOYMENT_PAGE = Path(__file__).resolve().parents[1] / "docs" / "deployment.md"


class Nginx(Server):
    """The documented proxy in front of `service`, with a self-signed certificate."""

    def __init__(self, directory, service):
        self.port, certificate, key = find_free_port(), directory / "tls.pem", directory / "tls.key"
        command = (
            "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=birdbin -addext subjectAltName=IP:127.0.0.1"
        )
        subprocess.run(
            [*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True
        )
        self.ssl_context = ssl.create_default_context(cafile=certificate)
        local_values = {
            "listen 443": f"listen 127.0.0.1:{self.port}",
            "/etc/ssl/birdbin.pem": str(certificate),
            "/etc/ssl/private/birdbin.key": str(key),
            "http://127.0.0.1:8080": service.url,
        }
        block = re.search(r"```nginx\n(.*?)```", DEPLOYMENT_PAGE.read_text(), re.S)[1]
        block = re.sub("|".join(map(re.escape, local_values)), lambda match: local_values[match[0]], block)
        settings = f"daemon off; pid {directory}/nginx.pid; events {{}} http {{ access_log off; {block} }}"
        (directory / "nginx.conf").write_text(settings)
        super().__init__(directory, ["nginx", "-e", "stderr", "-c", directory / "nginx.conf"])

    def is_responding(self):
        """Return whether nginx has written its PID file."""
        return (self.directory / "nginx.pid").exists()


def check_proxy(directory, counts):
    """Use a service through nginx, and return the outcome of each check."""
    with (
        Service(directory, allowed_hosts="birdbin.example.org") as service,
        Nginx(directory, service) as nginx,
    ):
        url = f"https://127.0.0.1:{nginx.port}"
        service.client = httpx.Client(
            base_url=url, verify=nginx.ssl_context, headers={"Origin": url}, timeout=120
        )
        is_unauthorized = service.client.get("/api/v1/jobs").status_code == 401
        cookie = service.client.post("/sign-in", data={"key": service.key}).headers.get("set-cookie", "")
        job = service.run("effects", counts)
        return {
            "Through the proxy, a key is needed": is_unauthorized,
            "Signing in gives a Secure cookie": "Secure" in cookie,
            "An upload of several megabytes runs": job["state"] == "succeeded",
            "The page's commands name the public address": url
            in service.client.get(f"/jobs/{job['id']}").text,
        }


def check_backup(directory, counts):
    """Back up and restore a service, and return the outcome of each check."""
    with Redis(directory) as redis, Postgres() as postgres:
        source, target = (
            {
                "directory": directory / name,
                "database_url": postgres.create_database(),
                "broker_url": redis.url,
                "require_key": True,
            }
            for name in ("old", "new")
        )
        with Service(**source) as service:
            key, finished_id = service.key, service.run("effects", counts)["id"]
            table = service.download_result(finished_id)
        with Service(**source, workers=0) as service:
            service.client.headers["Authorization"] = f"Bearer {key}"
            queued_id = service.submit("effects", counts)
        dump = subprocess.check_output(["pg_dump", "-Fc", source["database_url"]])
        files = subprocess.check_output(["tar", "-czC", source["directory"] / "data", "jobs"])
        (data := target["directory"] / "data").mkdir(parents=True)
        subprocess.run(["pg_restore", "-d", target["database_url"]], input=dump, check=True)
        subprocess.run(["tar", "-xzC", data], input=files, check=True)
        with Service(**target) as service:
            service.client.headers["Authorization"] = f"Bearer {key}"
            return {
                "After a restore, the old key gets the same result": service.download_result(finished_id)
                == table,
                "The queued job runs": service.wait_for_job(queued_id)["state"] == "succeeded",
            }


def main():
    """Print the report, and exit with status 1 if a check fails."""
    with tempfile.TemporaryDirectory() as directory:
        counts = Path(directory, "counts.tsv")
        birdbin.write(birdbin.simulate(variants=20_000), counts)
        checks = check_proxy(Path(directory, "proxy"), counts) | check_backup(Path(directory), counts)
    print_table("The deployment page's procedures", ["Check", "Passed"], checks.items())
    sys.exit(report_targets(checks))


if __name__ == "__main__":
    main()
