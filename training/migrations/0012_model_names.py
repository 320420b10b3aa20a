import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("annotations", "0006_shape_source"),
        ("slides", "0006_large_projects"),
        ("training", "0011_grounds_of_calls"),
    ]

    operations = [
        migrations.RenameModel("Census", "SlideObjectCounts"),
        migrations.RenameModel("Exhibit", "GalleryIndexRow"),
        migrations.RenameModel("Keep", "PinnedPrediction"),
        migrations.RenameModel("Sighting", "GalleryObject"),
        migrations.RenameModel("Spot", "ReviewItem"),
        migrations.AlterField(
            model_name="galleryobject",
            name="shape",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="gallery_object",
                to="annotations.shape",
            ),
        ),
        migrations.AlterField(
            model_name="galleryobject",
            name="slide",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="gallery_objects", to="slides.slide"
            ),
        ),
        migrations.AlterField(
            model_name="pinnedprediction",
            name="slide",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="pinned_predictions", to="slides.slide"
            ),
        ),
        migrations.AlterField(
            model_name="pinnedprediction",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="pinned_predictions",
                to="training.modelversion",
            ),
        ),
        migrations.AlterField(
            model_name="reviewitem",
            name="slide",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="review_items", to="slides.slide"
            ),
        ),
        migrations.AlterField(
            model_name="slideobjectcounts",
            name="loose",
            field=models.JSONField(help_text="The gallery objects that are no shape yet."),
        ),
        migrations.AlterField(
            model_name="slideobjectcounts",
            name="slide",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                primary_key=True,
                related_name="object_counts",
                serialize=False,
                to="slides.slide",
            ),
        ),
    ]
