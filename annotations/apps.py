from importlib import import_module

from django.apps import AppConfig

WITH_JOBS = (
    "importing", "exporting", "exchange.previews", "exchange.undoing", "exchange.converting", "blind.comparing",
    "blind.adopting",
)  # fmt: skip


class AnnotationsConfig(AppConfig):
    name = "annotations"

    def ready(self) -> None:
        for module in WITH_JOBS:
            import_module(f"annotations.{module}")
