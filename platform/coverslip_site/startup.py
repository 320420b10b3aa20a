"""What every process does first."""

import gc
import logging
import os

import django

YOUNG_OBJECTS = 50_000  # at Python's 700, libraries and long lists of rows are searched for garbage again and again


def set_up_django() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "coverslip_site.settings")
    # Threads that spin while they wait make training twenty times slower as soon as anything else wants a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    gc.set_threshold(YOUNG_OBJECTS)
    django.setup()
    gc.freeze()
    logging.captureWarnings(True)
