"""The Celery app. Its only task wakes a worker; the jobs themselves are rows in the database."""

from celery import Celery

app = Celery("coverslip", fixups=[])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
