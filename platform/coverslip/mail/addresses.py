"""Checking mail addresses."""

from django import forms
from django.core.exceptions import ValidationError
from django.core.mail.message import sanitize_address
from django.core.validators import validate_email
from rest_framework import serializers

MAX_LENGTH = 254
NO_ADDRESS = "That is no mail address. Give one address, such as name@example.org."


def is_address(text: str) -> bool:
    """Whether it is one plain address, which reaches the mail server as it was typed."""
    try:
        validate_email(text)
        as_sent = sanitize_address(text, "utf-8")
    except (ValidationError, ValueError):
        return False
    local_part = text.rpartition("@")[0]
    return len(text) <= MAX_LENGTH and '"' not in text and as_sent.startswith(f"{local_part}@")


def validate_address(text: str) -> None:
    if not is_address(text):
        raise ValidationError(NO_ADDRESS)


class AddressField(serializers.CharField):
    """An address in the API. It may be empty."""

    def __init__(self, *, help_text: str, required: bool = False) -> None:
        super().__init__(help_text=help_text, required=required, allow_blank=not required, max_length=MAX_LENGTH)
        self.validators.append(validate_address)


def address_form_field(label: str) -> forms.Field:
    return forms.CharField(label=label, required=False, validators=[validate_address], widget=forms.EmailInput)
