"""The Celery app. Its only task wakes a worker; the jobs themselves are rows in the database."""

from celery import Celery, signals

app = Celery("coverslip", fixups=[])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
signals.setup_logging.connect(lambda **_: None, weak=False)  # which keeps Celery from replacing our handlers
