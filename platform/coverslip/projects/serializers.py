"""Serializers for projects, classes, members, invitations and cases."""

from rest_framework import serializers

from coverslip.mail.addresses import AddressField
from coverslip.projects.class_lists import split_class_names
from coverslip.projects.models import Case, Invitation, Membership, Project, ShapeClass, Split

NAME_OR_PSEUDONYM = "For annotators and trainees it is the pseudonym, unless the project `shows_names`."


class ClassSerializer(serializers.ModelSerializer):
    class Meta:
        model = ShapeClass
        fields = ["id", "name", "colour", "key", "is_target", "is_learnt", "provisional", "ordered", "group"]


class ProjectSerializer(serializers.ModelSerializer):
    name = serializers.CharField(max_length=100)
    answers = serializers.ListField(child=serializers.CharField(), read_only=True)

    class Meta:
        model = Project
        fields = [
            "id", "name", "template", "question", "answers", "method", "stain", "sensitivity", "incidence",
            "gate_margin", "round_after", "reserves_test_cases", "shows_names", "synthetic",
        ]  # fmt: skip
        read_only_fields = ["template", "synthetic"]


class NewProjectSerializer(serializers.Serializer):
    name = serializers.CharField()
    template = serializers.CharField()
    method = serializers.CharField(
        required=False, allow_blank=True, max_length=40, help_text="Default: the template's."
    )
    classes = serializers.ListField(child=serializers.CharField(allow_blank=True), required=False)
    targets = serializers.ListField(
        child=serializers.CharField(allow_blank=True),
        required=False,
        help_text="The classes that count towards positive. For tissue regions and cells, this asks for a call.",
    )

    def validate_classes(self, entries: list[str]) -> list[str]:
        """As on the command line, an entry may hold several names one a line or with commas between."""
        return split_class_names(",".join(entries))

    def validate_targets(self, entries: list[str]) -> list[str]:
        return split_class_names(",".join(entries))


class MemberSerializer(serializers.ModelSerializer):
    username = serializers.CharField(source="user.username")

    class Meta:
        model = Membership
        fields = ["id", "username", "role"]


class RoleSerializer(serializers.ModelSerializer):
    class Meta:
        model = Membership
        fields = ["role"]


class InvitationSerializer(serializers.ModelSerializer):
    class Meta:
        model = Invitation
        fields = ["id", "role", "note", "expires_at"]
        read_only_fields = ["expires_at"]


class InvitationOrderSerializer(InvitationSerializer):
    email = AddressField(help_text="The link is mailed there too. This needs a mail server.")

    class Meta(InvitationSerializer.Meta):
        fields = ["role", "note", "email"]


class NewInvitationSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    link = serializers.URLField(help_text="Shown once. It lets one person in, within seven days.")


class CaseSerializer(serializers.ModelSerializer):
    name = serializers.CharField(source="reference", read_only=True, help_text=NAME_OR_PSEUDONYM)

    class Meta:
        model = Case
        fields = ["id", "name", "pseudonym", "lab", "scanner", "split", "split_fixed", "assumed"]
        read_only_fields = ["pseudonym", "split_fixed", "assumed"]


class SplitsSerializer(serializers.Serializer):
    cases = serializers.ListField(child=serializers.IntegerField(), allow_empty=False)
    split = serializers.ChoiceField(Split.choices, allow_blank=True)
