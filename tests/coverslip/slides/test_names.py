"""Stored text holds references, and each person reads the names that she may see."""

from coverslip.jobs.models import Job
from coverslip.jobs.queue import cancel
from coverslip.references import slide_reference
from coverslip.slides.details import update_slide_from_row
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.models import Embargo
from coverslip.slides.names import with_names

MARKUP = '<b onclick="x">\\'


def test_a_name_stays_text_in_pages_and_in_json(project, slide, cast, signed_in):
    project.slides.update(name=MARKUP)
    job = Job.objects.create(project=project, title=f"About {slide.reference}", state="done")
    client = signed_in(cast.admin)
    assert client.get(f"/api/jobs/{job.pk}/").json()["title"] == f"About {MARKUP}"
    assert "<h1>About &lt;b onclick=&quot;x&quot;&gt;\\</h1>" in client.get(f"/jobs/{job.pk}/").text


def test_only_those_who_may_see_a_slide_read_its_name(slide, cast):
    Embargo.objects.create(slide=slide, user=cast.annotator, holder="study:1")
    text = f"{slide.reference} of {slide.case.reference}"
    assert with_names(text, cast.admin) == with_names(text, None) == "first.png of first"
    for user in (cast.annotator, cast.reader, cast.outsider):
        assert with_names(text, user) == "[hidden slide] of [hidden case]"


def test_a_renamed_case_has_its_new_name_and_an_erased_slide_only_its_number(slide, cast):
    former = slide.case.reference
    update_slide_from_row(slide=slide, row=ManifestRow(case="P1"), by=cast.admin)
    assert with_names({former: [slide_reference(0)]}, cast.admin) == {"P1": ["[erased slide 0]"]}
    assert with_names(former, cast.outsider) == "[hidden case]"


def test_the_audits_table_has_the_names_too(project, slide, cast, signed_in):
    cancel(job=Job.objects.create(project=project, title=f"Version 1 on {slide.reference}"), by=cast.admin)
    table = signed_in(cast.admin).get(f"/api/projects/{project.pk}/audit/table/")
    assert "Version 1 on first.png" in b"".join(table.streaming_content).decode()
