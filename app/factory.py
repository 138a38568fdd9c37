"""The application factory. Each router's access rule is set here, where it is included."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from anyio.to_thread import current_default_thread_limiter
from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles

from birdbin.app import pages
from birdbin.app.dependencies import API_PREFIX, authenticate, require_lab
from birdbin.app.metrics import Metrics
from birdbin.app.middleware import RequestMiddleware
from birdbin.app.openapi import DocumentedApp, add_swagger_ui
from birdbin.app.problems import register_error_handlers
from birdbin.app.routes import calculator, downloads, examples, health, inspect, jobs, sessions, submit, views
from birdbin.jobs.store import JobStore
from birdbin.version import __version__

_DESCRIPTION = """
Plan and analyse allelic read count experiments.

Submit a job, poll the URL in its `Location` header until `state` is final, then download the result.
"""


def create_app(store: JobStore) -> FastAPI:
    """Return the web app over `store`, with routes for every analysis registered so far."""
    app = DocumentedApp(
        title="birdbin",
        version=__version__,
        description=_DESCRIPTION,
        lifespan=_expand_thread_pool,
        docs_url=None,
        redoc_url=None,
    )
    app.state.store = store
    app.state.metrics = Metrics(store)

    lab_access = [Depends(require_lab)]
    calculator_access = [] if store.settings.public_calculator else lab_access
    job_routers = (submit.router, inspect.router, jobs.router, downloads.router, views.router)
    for router in (submit.build_analysis_router(), *job_routers, examples.build_router()):
        app.include_router(router, prefix=API_PREFIX, dependencies=lab_access)
    for router in (pages.home_router, pages.upload_router, pages.job_list_router, pages.job_router):
        app.include_router(router, dependencies=lab_access, include_in_schema=False)
    app.include_router(calculator.router, prefix=API_PREFIX, dependencies=calculator_access)
    page_access = [Depends(authenticate), *calculator_access]  # a public page still names the lab
    app.include_router(pages.calculator_router, dependencies=page_access, include_in_schema=False)
    app.include_router(pages.public_router, include_in_schema=False)
    app.include_router(sessions.router)
    app.include_router(health.router)
    app.mount("/static", StaticFiles(packages=[("birdbin", "static")]))
    add_swagger_ui(app)

    register_error_handlers(app)
    app.add_middleware(RequestMiddleware, settings=store.settings, metrics=app.state.metrics)
    return app


@asynccontextmanager
async def _expand_thread_pool(_: FastAPI) -> AsyncIterator[None]:
    """Raise the thread limit: blocked uploads would exhaust the default 40, and delay the calculator."""
    current_default_thread_limiter().total_tokens = 200
    yield
