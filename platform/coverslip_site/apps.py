from importlib import import_module

from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "coverslip_site"

    def ready(self) -> None:
        import_module("coverslip_site.celery")  # the app that jobs wake workers through
        import_module("coverslip_site.intake")  # registers a kind of job
