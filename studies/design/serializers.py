"""Serializers of the admin's endpoints for studies. Readers get none of these."""

from typing import Any

from rest_framework import serializers

from coverslip.mail.addresses import AddressField
from coverslip.projects.models import Split
from coverslip.web.api import FiniteFloatField
from studies.design.candidates import BALANCES
from studies.design.cases import MAX_CASES
from studies.design.drafts import DESIGNS
from studies.design.links import DISCARD, KEEP
from studies.design.models import Arm, Group, Item, Reader, Study
from studies.reading.models import Reading

SOURCE = r"\A((slide|finding)-[0-9]{1,18}|shape-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})\Z"


class AnswersField(serializers.ListField):
    """A list, whose entries may also be the lines of a text box."""

    child = serializers.CharField(max_length=60)

    def to_internal_value(self, data: Any) -> list[Any]:
        if isinstance(data, list) and all(isinstance(entry, str) for entry in data):
            lines = "\n".join(data).splitlines()
            data = [" ".join(line.split()) for line in lines if line.strip()]
        return super().to_internal_value(data)


class StudySerializer(serializers.ModelSerializer):
    answers = AnswersField(help_text="In the order of their keys, and of an ordinal scale.")
    unordered = AnswersField(help_text="Answers that stand outside an ordinal scale.")
    meanings = serializers.DictField(
        child=serializers.CharField(allow_blank=True),
        help_text="The answer that a label or class stands for, where that is not the answer of the same name.",
    )
    margin_points = FiniteFloatField(min_value=0.5, max_value=30, help_text="The non-inferiority margin.")
    expected_percent = FiniteFloatField(
        min_value=55, max_value=99, help_text="How often experts are right, for the power."
    )
    prevalence_percent = FiniteFloatField(
        min_value=0.01, max_value=99.99, allow_null=True, help_text="In daily practice."
    )

    class Meta:
        model = Study
        exclude = ["created_at", "windows"]
        read_only_fields = ["project", "stage", "samples", "opened_at", "closed_at", "erased_cases"]


class NewStudySerializer(serializers.Serializer):
    name = serializers.CharField(max_length=100)
    design = serializers.ChoiceField(list(DESIGNS), required=False)


class SecondOpinionSerializer(serializers.Serializer):
    username = serializers.CharField(required=False, allow_blank=True, help_text="A member of the project.")
    name = serializers.CharField(
        required=False, allow_blank=True, max_length=150, help_text="Or somebody from outside."
    )
    count = serializers.IntegerField(default=100, min_value=1, max_value=MAX_CASES, help_text="At most.")


class CandidateQuerySerializer(serializers.Serializer):
    q = serializers.CharField(required=False, help_text="Part of the name of the slide, its case or its laboratory.")
    split = serializers.ChoiceField(Split.choices, required=False, allow_blank=True)
    name = serializers.CharField(required=False, help_text="A label or class.")
    unseen = serializers.BooleanField(required=False, help_text="Only cases that are new to the model.")


class CandidateSerializer(serializers.Serializer):
    source = serializers.CharField()  # type: ignore[assignment]
    slide = serializers.IntegerField(source="slide.pk")
    name = serializers.CharField()
    truth = serializers.CharField()
    seen = serializers.BooleanField()


class ItemSerializer(serializers.ModelSerializer):
    class Meta:
        model = Item
        fields = ["id", "number", "source", "slide", "teaching", "lab", "truth", "seen"]


class PickSerializer(serializers.Serializer):
    sources = serializers.ListField(child=serializers.RegexField(SOURCE), allow_empty=False, max_length=MAX_CASES)
    teaching = serializers.BooleanField(required=False)


class SampleSerializer(serializers.Serializer):
    count = serializers.IntegerField(min_value=1, max_value=MAX_CASES)
    seed = serializers.IntegerField(required=False, min_value=0, max_value=2**31 - 1)
    balance = serializers.ChoiceField(list(BALANCES), required=False, allow_blank=True)
    split = serializers.ChoiceField(Split.choices, required=False, allow_blank=True)
    teaching = serializers.BooleanField(required=False)
    unseen = serializers.BooleanField(required=False, allow_null=True, help_text="Only cases new to the model (usual).")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        return attrs | {"unseen": attrs.get("unseen") is not False}  # a form that omits it must not mean "no"


class ReadingProgressSerializer(serializers.ModelSerializer):
    state = serializers.CharField()
    answered = serializers.IntegerField()
    total = serializers.IntegerField()

    class Meta:
        model = Reading
        fields = ["arm", "state", "answered", "total", "opens_at", "handed_in_at"]


class ReaderSerializer(serializers.ModelSerializer):
    flags = serializers.ListField(child=serializers.CharField())
    by_link = serializers.BooleanField()
    readings = ReadingProgressSerializer(many=True, source="progress")

    class Meta:
        model = Reader
        fields = [
            "id",
            "name",
            "group",
            "simulated",
            "flags",
            "by_link",
            "bound_by_link",
            "email",
            "expires_at",
            "readings",
        ]


class NewReaderSerializer(serializers.Serializer):
    name = serializers.CharField(required=False, allow_blank=True, max_length=150, help_text="Somebody from outside.")
    username = serializers.CharField(required=False, allow_blank=True, help_text="Or a member of the project.")
    group = serializers.ChoiceField(Group.choices, required=False)


class LinkRequestSerializer(serializers.Serializer):
    days = serializers.IntegerField(required=False, min_value=1, max_value=730, help_text="Usually 30 and the washout.")
    votes = serializers.ChoiceField(
        [KEEP, DISCARD],
        required=False,
        help_text="`discard` deletes the votes so far, if somebody else gave them. Needed where an account has voted.",
    )
    email = AddressField(help_text="The link and her reminders are mailed there. This needs a mail server.")


class LinkSerializer(serializers.Serializer):
    link = serializers.URLField(help_text="Shown once.")
    expires_at = serializers.DateTimeField()


class OutlookSerializer(serializers.Serializer):
    cases = serializers.IntegerField()
    experts = serializers.IntegerField()
    power = serializers.FloatField(help_text="The chance that an equally good model is found non-inferior.")
    cases_needed = serializers.IntegerField(allow_null=True, help_text="For a power of 0.8.")
    experts_needed = serializers.IntegerField(allow_null=True, help_text="With those cases, if the panel is too small.")
    margin_needed = serializers.IntegerField(allow_null=True, help_text="Or this margin, in points.")
    patients_repeat = serializers.BooleanField()


class ReviewSerializer(serializers.Serializer):
    problems = serializers.ListField(child=serializers.CharField(), help_text="They keep the study from opening.")
    warnings = serializers.ListField(child=serializers.CharField())
    outlook = OutlookSerializer(allow_null=True)


class VotesQuerySerializer(serializers.Serializer):
    arm = serializers.ChoiceField(Arm.choices, default=Arm.UNAIDED)
