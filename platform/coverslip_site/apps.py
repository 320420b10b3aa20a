from importlib import import_module

from django.apps import AppConfig
from django.core.signals import request_finished


class SiteConfig(AppConfig):
    name = "coverslip_site"

    def ready(self) -> None:
        import_module("coverslip_site.celery")  # the app that jobs wake workers through
        for module in (
            "intake",
            "agreement",
            "label_tables",
            "archive.exporting",
            "archive.importing",
            "erasure.erasing",
        ):  # each registers a kind of job
            import_module(f"coverslip_site.{module}")
        request_finished.connect(import_module("coverslip_site.erasure.traces").let_go_of_erased_slides)
