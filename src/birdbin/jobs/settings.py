"""The settings of the service, each read from a BIRDBIN_* environment variable."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from birdbin.errors import ConfigurationError
from birdbin.options.base import Names
lazy from birdbin.execution import get_thread_count

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
MEGABYTE = 10**6


class Settings(BaseSettings):
    """The settings. A test compares their descriptions with the table in ``docs/deployment.md``."""

    model_config = SettingsConfigDict(env_prefix="BIRDBIN_", env_ignore_empty=True, frozen=True)

    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(8080, ge=0, le=65535, description="The port to listen on.")
    data_dir: Path = Field(Path("birdbin-data"), description="The directory of uploads and results.")
    database_url: str | None = Field(
        None,
        pattern=r"^(postgres|postgresql(\+psycopg)?|sqlite)://",
        description="A `postgresql://` URL for the job database. By default, SQLite in the data directory.",
    )
    broker_url: str | None = Field(
        None,
        pattern=r"^rediss?://",
        description="A `redis://` URL for the message broker. By default, SQLite in the data directory.",
    )
    workers: int | None = Field(
        None,
        ge=0,
        le=1024,
        description="Cores for jobs. By default all in `worker`; in `serve` up to 8, or none with Redis.",
    )
    require_key: bool | None = Field(
        None, description="Whether a key is required. By default it is, unless only loopback can connect."
    )
    allowed_hosts: Annotated[Names, NoDecode] = Field(
        [], description="The accepted `Host` names, besides loopback. With keys, any by default."
    )
    trusted_proxies: Annotated[Names, NoDecode] = Field(
        ["127.0.0.1", "::1"], description="Addresses or networks whose `X-Forwarded-Proto` is trusted."
    )
    public_calculator: bool = Field(False, description="Let anyone use the design calculator without a key.")
    max_upload_mb: float = Field(2000, gt=0, description="The maximum upload size of one request, in MB.")
    max_queued_jobs: int = Field(500, ge=1, description="The maximum number of unfinished jobs per lab.")
    max_job_seconds: float = Field(
        7 * 86_400, gt=0, description="The maximum run time of one job, summed over workers."
    )
    max_job_memory_mb: float | None = Field(
        None, gt=0, description="The memory limit of each worker process, in MB. By default none."
    )
    max_request_memory_mb: float = Field(
        2000, gt=0, description="The memory limit of a preview, pilot or download, plus 30 times its input."
    )
    max_request_seconds: float = Field(
        600, gt=0, description="The time limit of a preview, pilot or download."
    )
    min_free_mb: float = Field(
        100, ge=0, description="The free disk space below which jobs are rejected, in MB."
    )
    expire_days: float | None = Field(
        None, gt=0, description="Delete each job this many days after it ends. By default nothing expires."
    )
    stop_seconds: float = Field(
        8, ge=0, description="How long a shutdown waits for running steps before it requeues them."
    )
    heartbeat_file: Path | None = Field(
        None, description="A file that a healthy worker touches every few seconds, for a health check."
    )

    @classmethod
    def load(cls, **overrides: object) -> Self:
        """Read the environment, and apply the `overrides` that are not None."""
        try:
            return cls(**{name: value for name, value in overrides.items() if value is not None})  # type: ignore[arg-type]
        except ValidationError as error:
            # The values are omitted, because a URL may hold a password.
            messages = (f"BIRDBIN_{str(item['loc'][0]).upper()}: {item['msg']}" for item in error.errors())
            raise ConfigurationError("; ".join(messages)) from None

    @property
    def needs_key(self) -> bool:
        """Whether requests must authenticate."""
        if self.require_key is not None:
            return self.require_key
        return not {self.host, *self.allowed_hosts} <= set(LOOPBACK_HOSTS)

    @property
    def server_core_count(self) -> int:
        """The cores of ``serve``. The default is capped: idle processes hold memory on a shared machine."""
        default_count = 0 if self.broker_url else min(get_thread_count(), 8)
        return default_count if self.workers is None else self.workers

    @property
    def worker_core_count(self) -> int:
        """The cores of ``worker``."""
        return get_thread_count() if self.workers is None else self.workers
