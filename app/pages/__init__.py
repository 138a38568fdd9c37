"""The HTML pages. They are rendered on the server, and the ES modules in static/js make them interactive."""

from birdbin.app.pages.analyze import router as upload_router
from birdbin.app.pages.design import router as calculator_router
from birdbin.app.pages.home import public_router
from birdbin.app.pages.home import router as home_router
from birdbin.app.pages.job_list import router as job_list_router
from birdbin.app.pages.jobs import router as job_router

__all__ = [
    "calculator_router",
    "home_router",
    "job_list_router",
    "job_router",
    "public_router",
    "upload_router",
]
