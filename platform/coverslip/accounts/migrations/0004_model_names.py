from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("accounts", "0003_sign_in")]

    operations = [migrations.RenameModel("Tally", "RateLimitCounter")]
