"""Shapes and edits of them in the API."""

from rest_framework import serializers

from annotations.shapes.editing import Opinion
from annotations.shapes.models import MAX_NAME_LENGTH, Approval, Origin, Revision, ShapeKind

MAX_INTEGER = 2**31 - 1


class ShapeSerializer(serializers.ModelSerializer):
    """A shape as one of its revisions has it."""

    id = serializers.UUIDField(source="shape_id")
    class_id = serializers.IntegerField(source="shape_class_id", allow_null=True)
    tied = serializers.ListField(
        child=serializers.IntegerField(allow_null=True),
        allow_null=True,
        help_text="The classes between which people's labels are evenly split. A null among them is 'no object'.",
    )
    name = serializers.CharField(allow_blank=True, help_text="Of a distance or a measuring region.")
    origin = serializers.ChoiceField(Origin.choices, source="shape.origin")
    model_version = serializers.IntegerField(source="shape.model_version", allow_null=True)
    outlined_in_bulk = serializers.BooleanField(
        required=False, help_text="A model has made this revision's outline from an imported point or box."
    )
    author = serializers.CharField(source="shape.author", allow_null=True)
    author_id = serializers.IntegerField(source="shape.author_id", allow_null=True)
    approval = serializers.ChoiceField(Approval.choices, help_text="Only approved shapes teach and are measured.")
    editor = serializers.CharField(allow_null=True)
    edited_at = serializers.DateTimeField(source="created_at")

    class Meta:
        model = Revision
        fields = [
            "id",
            "version",
            "sequence",
            "kind",
            "class_id",
            "tied",
            "name",
            "geometry",
            "plane",
            "deleted",
            "origin",
            "model_version",
            "outlined_in_bulk",
            "author",
            "author_id",
            "approval",
            "editor",
            "edited_at",
        ]


class ShapeEditSerializer(serializers.Serializer):
    request_id = serializers.UUIDField(required=False, help_text="Repeating a request with this id changes nothing.")
    base_version = serializers.IntegerField(min_value=0, help_text="The version that was edited; 0 for a new shape.")
    kind = serializers.ChoiceField(ShapeKind.choices)
    class_id = serializers.IntegerField(allow_null=True, required=False, min_value=0, max_value=MAX_INTEGER)
    geometry = serializers.JSONField(help_text="GeoJSON, in level-0 pixels with y down.")
    plane = serializers.IntegerField(
        allow_null=True, required=False, min_value=0, help_text="From 0; null for all. Left out, it stays as it is."
    )
    name = serializers.CharField(
        max_length=MAX_NAME_LENGTH, allow_blank=True, required=False, help_text="Of a distance or a measuring region."
    )
    deleted = serializers.BooleanField(required=False)
    origin = serializers.ChoiceField(Origin.choices, required=False, help_text="Fixed when the shape is created.")
    model_version = serializers.IntegerField(allow_null=True, required=False, min_value=1, max_value=MAX_INTEGER)
    known_sequence = serializers.IntegerField(
        min_value=0,
        max_value=MAX_INTEGER,
        required=False,
        help_text="The last change that you know of. A finding or region that a later one has stored is refused.",
    )
    opinion = serializers.ChoiceField(
        [opinion.value for opinion in Opinion],
        required=False,
        help_text="On a labelled shape: the class is your label even if the shape has it, or your last one is undone.",
    )


class ConflictSerializer(serializers.Serializer):
    detail = serializers.CharField()
    current = ShapeSerializer(help_text="The shape as it is now, or the other shape that the edit would repeat.")


class ChangesQuerySerializer(serializers.Serializer):
    after = serializers.IntegerField(
        min_value=0, required=False, help_text="Only shapes changed after this sequence number, deleted ones too."
    )
