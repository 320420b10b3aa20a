"""The Django app of the site, which connects Celery and the signals that span features."""

from importlib import import_module

from django.apps import AppConfig
from django.core.signals import request_finished


class SiteConfig(AppConfig):
    name = "coverslip_site"

    def ready(self) -> None:
        from coverslip.audit.events import event_recorded
        from coverslip_ops.erasure.file_cleanup import close_erased_slides
        from coverslip_ops.ledger.recording import record_removal

        import_module("coverslip_site.celery")  # the app that jobs wake workers through
        request_finished.connect(close_erased_slides)
        event_recorded.connect(record_removal)
