from importlib import import_module

from django.apps import AppConfig

JOB_MODULES = (
    "crossvalidation",
    "exchange.model_export",
    "exchange.model_import",
    "exchange.stored_predictions",
    "exchange.training_set",
    "forecast",
    "outside",
    "predicting",
    "promotion",
    "rounds",
    "upgrading",
    "withdrawal",
)


class TrainingConfig(AppConfig):
    name = "training"

    def ready(self) -> None:
        # They register kinds of job.
        for module in JOB_MODULES:
            import_module(f"training.{module}")
