from django.core.files.uploadedfile import SimpleUploadedFile

from studies.reports.vote_table_analysis import FIELD_LABELS
from tests.support.helpers import work


def test_the_upload_page_has_every_field_that_its_messages_name(project, cast, client):
    client.force_login(cast.admin)
    page = client.get(f"/projects/{project.pk}/vote-tables/").content.decode()
    assert [label for label in FIELD_LABELS.values() if f"<label>{label} <" not in page] == []
    votes = SimpleUploadedFile("votes.csv", b"case,a,b\n1,positive,negative\n2,positive,postive\n")
    job = client.post(f"/api/projects/{project.pk}/vote-tables/", {"votes": votes}).json()
    work()
    assert "name all answers (under “All answers, lowest first”)" in client.get(f"/jobs/{job['id']}/").content.decode()
