from importlib import import_module

from django.apps import AppConfig


class TrainingConfig(AppConfig):
    name = "training"

    def ready(self) -> None:
        # They register kinds of job.
        for module in ("rounds", "forecast", "predicting", "promotion", "outside", "crossvalidation", "withdrawal"):
            import_module(f"training.{module}")
        for module in ("model_export", "model_import", "stored_predictions", "training_set"):
            import_module(f"training.exchange.{module}")
