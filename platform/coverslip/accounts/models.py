from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    """A superuser is a site admin: she creates projects and is an admin of all of them."""

    guest = models.BooleanField(default=False, help_text="Has no password: a link signs her in, to read one study.")

    def __str__(self) -> str:
        return self.get_full_name() or self.username


class Token(models.Model):
    """An API token. Only its hash is stored."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name
