"""birdbin, Redis and PostgreSQL as subprocesses on free loopback ports, to start, kill and restart."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import psycopg
import redis

BIRDBIN_COMMAND = [sys.executable, "-m", "birdbin"]
UNFINISHED_STATES = ("queued", "running")


def find_free_port():
    """Return a loopback port that is not in use."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(predicate, timeout=120):
    """Poll `predicate` until it returns a true value, and return that. Raise after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{predicate} was still false after {timeout} s")
        time.sleep(0.1)
    return value


def is_running(process):
    """Return whether a psutil `process` exists and is not a zombie."""
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Server:
    """A context manager that runs `command` in `directory`, and logs its output to a file there."""

    stop_signal = signal.SIGTERM

    def __init__(self, directory, command, **popen_options):
        self.directory, self.command = Path(directory), list(map(str, command))
        self.popen_options = popen_options
        self.directory.mkdir(parents=True, exist_ok=True)
        self.log_path = self.directory / f"{type(self).__name__.lower()}-{id(self):x}.log"

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        """The standard output and error so far."""
        return self.log_path.read_text()

    def launch(self):
        """Start the process without waiting for it."""
        with self.log_path.open("a") as log:
            self.process = psutil.Popen(
                self.command, stdout=log, stderr=log, cwd=self.directory, **self.popen_options
            )

    def start(self):
        """Start the process, and wait until it responds."""
        self.launch()
        wait_until(lambda: self.process.poll() is not None or self.is_responding())
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.command} exited during startup:\n{self.log}")

    def is_responding(self):
        """Return whether the server has finished starting."""
        raise NotImplementedError

    def stop(self):
        """Send `stop_signal`, and return the exit status."""
        if self.process.poll() is None:
            self.process.send_signal(self.stop_signal)
        return self.process.wait(60)

    def kill(self):
        """Send SIGKILL to the process and its descendants, and wait until they have exited."""
        tree = [self.process, *self.process.children(recursive=True)] if self.process.poll() is None else []
        for process in tree:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        wait_until(lambda: not any(map(is_running, tree)))


class Redis(Server):
    """Redis without persistence, so a restart empties it."""

    executable = shutil.which("redis-server")

    def __init__(self, directory):
        port = find_free_port()
        self.url = f"redis://127.0.0.1:{port}/0"
        super().__init__(directory, [self.executable, "--bind", "127.0.0.1", "--port", port, "--save", ""])

    def is_responding(self):
        """Return whether PING succeeds."""
        with suppress(redis.ConnectionError), redis.Redis.from_url(self.url) as connection:
            return connection.ping()
        return False


class Postgres(Server):
    """A new PostgreSQL cluster in a temporary directory."""

    executable = shutil.which("postgres") or max(
        Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=None
    )
    stop_signal = signal.SIGINT  # fast shutdown, which does not wait for clients to disconnect

    def __init__(self):
        port, directory = find_free_port(), Path(tempfile.mkdtemp(prefix="birdbin-postgres-"))
        self.url = f"postgresql://birdbin@127.0.0.1:{port}/postgres"
        user = {"user": "nobody"} if os.geteuid() == 0 else {}  # PostgreSQL does not run as root
        if user:
            shutil.chown(directory, **user)
        initdb = Path(self.executable).resolve().with_name("initdb")
        init_options = ["-D", "data", "-U", "birdbin", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([initdb, *init_options], cwd=directory, check=True, capture_output=True, **user)
        server_options = ["-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
        super().__init__(directory, [self.executable, *server_options], **user)

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.directory)

    def is_responding(self):
        """Return whether a connection succeeds."""
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True
        return False

    def create_database(self, encoding="UTF8"):
        """Create an empty database, and return its URL."""
        name = f"birdbin_{time.monotonic_ns()}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
        return self.url.removesuffix("postgres") + name


class Worker(Server):
    """``birdbin worker``, by default on one core with its data in `directory`/data."""

    subcommand = "worker"

    def __init__(self, directory, **settings):
        self.settings = {"data_dir": Path(directory) / "data", "workers": 1} | settings
        variables = {f"BIRDBIN_{name.upper()}": str(value) for name, value in self.settings.items()}
        super().__init__(directory, [*BIRDBIN_COMMAND, self.subcommand], env=os.environ | variables)

    def is_responding(self):
        """Return whether the startup message is in the log."""
        return "Running jobs" in self.log

    def list_worker_processes(self):
        """Return the descendants that run steps, which are the process group leaders."""
        leaders = []
        for process in self.process.children(recursive=True):
            with suppress(ProcessLookupError):
                leaders += [process] if os.getpgid(process.pid) == process.pid else []
        return leaders


class Service(Worker):
    """``birdbin serve``, with an HTTP client."""

    subcommand = "serve"

    def __init__(self, directory, **settings):
        super().__init__(directory, **{"port": find_free_port()} | settings)
        self.url = f"http://127.0.0.1:{self.settings['port']}"
        self.client = httpx.Client(base_url=self.url, timeout=120)

    @property
    def key(self):
        """The first key, if the service created one."""
        return next(iter(re.findall(r"birdbin_first_\w+", self.log)), None)

    def start(self):
        """Start the service, and authenticate the client with the first key if there is one."""
        super().start()
        if self.key:
            self.client.headers["Authorization"] = f"Bearer {self.key}"

    def is_responding(self):
        """Return whether the liveness check succeeds."""
        with suppress(httpx.TransportError):
            return self.client.get("/healthz").is_success
        return False

    def is_ready(self):
        """Return whether the readiness check succeeds."""
        return self.client.get("/readyz").is_success

    def submit(self, kind, *paths, **fields):
        """Submit a job and return its ID. `paths` are count files, and a Path in `fields` is uploaded too."""
        uploads = [("counts", Path(path)) for path in paths]
        uploads += [(name, fields.pop(name)) for name in list(fields) if isinstance(fields[name], Path)]
        files = [(name, (path.name, path.read_bytes())) for name, path in uploads]
        response = self.client.post(f"/api/v1/jobs/{kind}", data=fields, files=files)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def get_job(self, job_id, wait=0):
        """Return the JSON of a job, long-polling for up to `wait` seconds."""
        return self.client.get(f"/api/v1/jobs/{job_id}", params={"wait": wait}).raise_for_status().json()

    def wait_for_job(self, job_id):
        """Return the JSON of a job once it is in a final state."""
        return wait_until(
            lambda: (job := self.get_job(job_id, wait=30))["state"] not in UNFINISHED_STATES and job, 600
        )

    def download_result(self, job_id, format_name="tsv"):
        """Return the main table of a job, as bytes."""
        return self.client.get(f"/api/v1/jobs/{job_id}/result.{format_name}").raise_for_status().content

    def run(self, kind, *paths, **fields):
        """Submit a job, and return its JSON once it is in a final state."""
        return self.wait_for_job(self.submit(kind, *paths, **fields))
