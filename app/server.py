"""The HTTP server."""

import socket
import threading

import uvicorn

from birdbin.app.factory import create_app
from birdbin.app.routes.calculator import warm_up_calculator
from birdbin.app.sandbox.requests import GENERAL_POOL, PREVIEW_POOL
from birdbin.jobs.store import JobStore


def serve(store: JobStore, listener: socket.socket) -> None:
    """Serve the app on `listener` until SIGINT or SIGTERM."""
    config = uvicorn.Config(
        create_app(store),
        log_config=None,
        access_log=False,  # it would record users' searches; the middleware logs without them
        server_header=False,
        forwarded_allow_ips=store.settings.trusted_proxies,
        timeout_keep_alive=75,  # longer than proxies keep an idle connection
        timeout_graceful_shutdown=5,
    )
    threading.Thread(target=_warm_up, args=[store], daemon=True).start()
    uvicorn.Server(config).run([listener])


def _warm_up(store: JobStore) -> None:
    """Do the imports that the first calculation, job, preview and download would wait for."""
    warm_up_calculator()
    store.broker.count_messages()
    PREVIEW_POOL.start_spare()
    GENERAL_POOL.start_spare()
