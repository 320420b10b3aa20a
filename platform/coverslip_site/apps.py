from importlib import import_module

from django.apps import AppConfig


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
        ):  # each registers a kind of job
            import_module(f"coverslip_site.{module}")
