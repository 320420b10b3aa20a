"""Notes in the API."""

from rest_framework import serializers

from annotations.notes.models import MAX_TEXT_LENGTH, Note
from coverslip.web.api import FiniteFloatField


class NoteSerializer(serializers.ModelSerializer):
    author = serializers.CharField()
    author_id = serializers.IntegerField()
    text = serializers.CharField()
    mentions = serializers.SerializerMethodField(help_text="The names that stand after @ in the text.")

    class Meta:
        model = Note
        fields = ["id", "author", "author_id", "text", "mentions", "version", "deleted", "created_at"]

    def get_mentions(self, note: Note) -> list[str]:
        return [str(mention.user) for mention in note.mentions.all()]


class ThreadSerializer(NoteSerializer):
    about = serializers.CharField(source="subject_reference", help_text="The name of its slide or case.")
    resolved_by = serializers.CharField(allow_null=True)
    replies = NoteSerializer(many=True)

    class Meta(NoteSerializer.Meta):
        fields = [
            *NoteSerializer.Meta.fields,
            *("slide", "case", "about", "shape", "x", "y", "resolution", "plane"),
            *("is_question", "resolved_at", "resolved_by", "replies"),
        ]


class WrittenSerializer(serializers.Serializer):
    thread = ThreadSerializer(allow_null=True, help_text="As it now stands. Empty if all of it is deleted.")
    warnings = serializers.ListField(child=serializers.CharField(), help_text="Such as whom a mention does not reach.")


class NoteTextSerializer(serializers.Serializer):
    text = serializers.CharField(max_length=MAX_TEXT_LENGTH, help_text="@ and a colleague's name mentions her.")


class NewNoteSerializer(NoteTextSerializer):
    is_question = serializers.BooleanField(default=False)


class NoteSpotSerializer(serializers.Serializer):
    x = FiniteFloatField()
    y = FiniteFloatField()
    resolution = FiniteFloatField(default=1, min_value=0.001, help_text="Level-0 pixels for each pixel of the screen.")
    plane = serializers.IntegerField(default=None, allow_null=True, min_value=0)
    shape = serializers.UUIDField(default=None, allow_null=True)


class NewSlideNoteSerializer(NewNoteSerializer):
    spot = NoteSpotSerializer(default=None, allow_null=True, help_text="Without one, it is about the whole slide.")


class NoteEditSerializer(NoteTextSerializer):
    version = serializers.IntegerField(help_text="The one that you saw. If the text has changed since, you get a 409.")


class ResolvedSerializer(serializers.Serializer):
    resolved = serializers.BooleanField()


class ColleagueSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField(help_text="What to type after @.")


class NoteQuerySerializer(serializers.Serializer):
    show = serializers.ChoiceField(
        ["all", "open", "waiting"], default="all", help_text="All, open questions, or those that wait for you."
    )
    q = serializers.CharField(default="", allow_blank=True, max_length=200, help_text="Its text, slide or case.")
