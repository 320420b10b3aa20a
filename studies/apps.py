from importlib import import_module

from django.apps import AppConfig


class StudiesConfig(AppConfig):
    name = "studies"

    def ready(self) -> None:
        import_module("studies.second_opinion")  # it registers a kind of job
