"""The WSGI application that gunicorn serves."""

import gc
import warnings
from collections.abc import Iterable
from importlib import import_module
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler

from coverslip_site.processes.request_body import prepare_body


def preload_views() -> None:
    """Import all views, and keep the garbage collector from going through their libraries during a request."""
    for module in (settings.ROOT_URLCONF, "scipy.sparse", "scipy.special"):  # SciPy would wait until it is first used
        import_module(module)
    gc.freeze()


def load_application() -> WSGIApplication:
    warnings.filterwarnings("ignore", "No directory at", UserWarning)
    handler = WSGIHandler()
    preload_views()

    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        prepare_body(environ)
        return handler(environ, start_response)

    return application
