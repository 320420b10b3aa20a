from importlib import import_module

from django.apps import AppConfig


class TrainingConfig(AppConfig):
    name = "training"

    def ready(self) -> None:
        for module in ("rounds", "predicting", "promotion", "outside", "crossvalidation"):  # they register kinds of job
            import_module(f"training.{module}")
        for module in ("model_export", "model_import", "stored_predictions", "training_set"):
            import_module(f"training.exchange.{module}")
