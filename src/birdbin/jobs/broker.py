"""The message broker. A message only signals that a queue has work; the job database defines the work."""

import logging
import os
import sqlite3
import ssl
from collections.abc import Mapping
from contextlib import closing, suppress
from queue import Empty
from typing import Any

from celery import Celery
from kombu.exceptions import ChannelError
from kombu.transport.sqlalchemy import Transport as SqlTransport
from sqlalchemy import URL

from birdbin.errors import ConfigurationError
from birdbin.jobs.settings import Settings
from birdbin.jobs.submission import QUEUES

CELERY_TASK_NAME = "birdbin.work"
MAX_PENDING_MESSAGES = 64  # per queue; the reconciler sends more as they are consumed

logger = logging.getLogger(__name__)


class SqliteTransport(SqlTransport):  # type: ignore[misc]
    """Kombu's SQL transport with a frequent, read-only poll. Its own takes the write lock, once a second."""

    polling_interval = 0.03

    class Channel(SqlTransport.Channel):  # type: ignore[misc]
        """A channel that takes the write lock only if a message is visible."""

        def _get(self, queue: str) -> Any:
            query = (
                "SELECT 1 FROM kombu_message JOIN kombu_queue q ON q.id = queue_id WHERE visible AND name = ?"
            )
            if not self.session.connection().exec_driver_sql(query, (queue,)).first():
                raise Empty
            return super()._get(queue)


class Broker:
    """A Celery app on Redis or, without ``broker_url``, on a SQLite file in the data directory."""

    def __init__(self, settings: Settings) -> None:
        self._sqlite_path = None if settings.broker_url else settings.data_dir / "queue.sqlite"
        self._uses_tls = (settings.broker_url or "").startswith("rediss:")
        for name in [name for name in os.environ if name.startswith("CELERY_")]:
            del os.environ[name]  # another application's, which Celery would prefer to the settings below
        self.celery = Celery("birdbin", fixups=[])
        self.celery.conf.update(
            broker_url=settings.broker_url or str(URL.create("sqlite", database=str(self._sqlite_path))),
            broker_transport=f"{__name__}:SqliteTransport" if self._sqlite_path else None,
            broker_transport_options={"max_retries": 0} | self._get_connection_options(),
            broker_use_ssl=self._uses_tls and {"ssl_cert_reqs": ssl.CERT_REQUIRED},  # Kombu's default is none
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            task_ignore_result=True,
            task_publish_retry=False,
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
        )

    def _get_connection_options(self) -> dict[str, object]:
        if self._sqlite_path:
            return {
                "connect_args": {"timeout": 2},
                "max_overflow": -1,  # a closed channel does not return its connection to the pool
                "pool_events": [(lambda sqlite, _: sqlite.execute("PRAGMA synchronous=NORMAL"), "connect")],
            }
        return {"socket_timeout": 2, "socket_connect_timeout": 2, "socket_keepalive": True}

    def create_queues(self) -> None:
        """Create the SQLite broker's tables, so that processes do not race to create them later."""
        if self._sqlite_path:
            with closing(sqlite3.connect(self._sqlite_path)) as database:
                database.execute("PRAGMA journal_mode=WAL")
            with self.celery.connection_for_write() as connection:
                for queue in QUEUES:
                    connection.default_channel.queue_declare(get_broker_queue_name(queue))

    def check_certificate(self) -> None:
        """Raise `ConfigurationError` for an untrusted certificate. A broker that is down is tolerated."""
        if not self._uses_tls:
            return
        try:
            with self.celery.connection_for_write() as connection:
                connection.connect()
        except Exception as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise ConfigurationError(
                    f"Cannot verify the certificate of BIRDBIN_BROKER_URL: {error} "
                    "For a private authority, add ?ssl_ca_certs=FILE to the URL."
                ) from None

    def send_notifications(self, queue: str, step_count: int = 1) -> None:
        """Send one message per step to `queue`. A failure is only logged, since the reconciler resends."""
        try:
            for _ in range(min(step_count, MAX_PENDING_MESSAGES)):
                self.celery.send_task(CELERY_TASK_NAME, args=[queue], queue=get_broker_queue_name(queue))
        except Exception as error:
            logger.warning("Publishing to the queue %s failed (%s).", queue, type(error).__name__)

    def count_messages(self) -> dict[str, int] | None:
        """Return the number of pending messages in each queue, or None if the broker is unavailable."""
        message_counts = dict.fromkeys(QUEUES, 0)
        try:
            with self.celery.pool.acquire(block=True, timeout=2) as connection:
                for queue in QUEUES:
                    with suppress(ChannelError):  # an empty queue does not exist in Redis
                        status = connection.default_channel.queue_declare(
                            get_broker_queue_name(queue), passive=True
                        )
                        message_counts[queue] = status.message_count
        except Exception:
            return None
        return message_counts

    def send_missing_messages(self, pending_step_counts: Mapping[str, int]) -> None:
        """Bring each queue up to one message per pending step, and at most `MAX_PENDING_MESSAGES`."""
        if (message_counts := self.count_messages()) is not None:
            for queue, step_count in pending_step_counts.items():
                self.send_notifications(queue, min(step_count, MAX_PENDING_MESSAGES) - message_counts[queue])

    def delete_delivered_messages(self) -> None:
        """Delete the delivered messages of the SQLite broker, which Kombu never does."""
        if self._sqlite_path:
            with (
                suppress(sqlite3.Error),
                closing(sqlite3.connect(self._sqlite_path, timeout=2)) as database,
                database,
            ):
                database.execute("DELETE FROM kombu_message WHERE NOT visible")


def get_broker_queue_name(queue: str) -> str:
    """Return the broker's name for one of `QUEUES`."""
    return f"birdbin.{queue}"
