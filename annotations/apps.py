from importlib import import_module

from django.apps import AppConfig


class AnnotationsConfig(AppConfig):
    name = "annotations"

    def ready(self) -> None:
        for module in ("importing", "exporting", "blind.comparing", "blind.adopting"):  # they register kinds of job
            import_module(f"annotations.{module}")
