import html
import re
import shutil

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from coverslip.audit.models import Event
from coverslip.jobs.models import Job
from coverslip.slides.models import Embargo, FileNote
from coverslip_ops.backup.inventory import stored_folders
from coverslip_ops.erasure.eraser import erase
from studies.reports.vote_table_runner import FIELD_LABELS
from tests.coverslip_site.routes.roles import MARKUP
from tests.support.helpers import work
from tests.support.studies import labelled_slide, refusal
from tests.support.vote_tables import panel, table_text

TRUTH, READERS = panel()
CLEAN = table_text(READERS)
UNTIDY = table_text(READERS | {"r3": ["unsure", *READERS["r3"][1:]], "Sum, all": sum(READERS.values()), "PCR": TRUTH})
ANSWERS = {"roles": ['"Sum, all=ignore"', "PCR=truth"], "meanings": ["unsure=not classifiable"]}


def file(text, name="trial.csv"):
    return SimpleUploadedFile(name, text.encode())


class Analysis:
    def __init__(self, client, project, text, **form):
        self.client = client
        self.pk = client.post(f"/api/projects/{project.pk}/vote-tables/", {"votes": file(text), **form}).json()["id"]
        self.url = f"/vote-tables/{self.pk}/"
        work()

    def send(self, **form):
        answer = self.client.post(f"/api{self.url}", form)
        work()
        return answer

    @property
    def page(self):
        return html.unescape(self.client.get(self.url).content.decode())

    @property
    def selected(self):
        source = self.client.get(self.url).content.decode()
        return list(map(html.unescape, re.findall(r'<option value="([^"]*)" selected', source)))

    @property
    def job(self):
        return self.client.get(f"/api/jobs/{self.pk}/").json()


@pytest.fixture
def upload(project, admin):
    return lambda text, **form: Analysis(admin, project, text, **form)


@pytest.fixture
def listed(project, admin):
    return lambda: admin.get(f"/projects/{project.pk}/studies/").content.decode()


def uploads(home):
    return sorted(path.name for path in (home / "uploads").glob("*/*"))


def test_the_table_is_shown_for_confirmation_before_any_figure(upload, listed, home):
    analysis = upload(UNTIDY, confirm=True)
    assert analysis.selected == ["r1=reader", "r2=reader", "r3=reader", "0=answer", "1=answer"]
    assert analysis.page.count("Choose what it is") == 3
    assert "kappa" not in analysis.page.lower()
    assert [label for label in FIELD_LABELS.values() if not re.search(f">{label} ?<", analysis.page)] == []
    assert "To be confirmed" in listed()

    analysis.send(**ANSWERS)
    assert "Taken as 3 readers: r1, r2, r3." in analysis.page
    assert "unsure (1 vote, counted as not classifiable)" in analysis.page
    assert "The truth: PCR." in analysis.page
    assert "Left out: Sum, all." in analysis.page
    assert analysis.job["result"]["summary"] in analysis.page
    assert f'<a href="{analysis.url}">trial</a>' in listed()
    assert (Job.objects.filter(kind="agreement").count(), uploads(home)) == (1, [])
    assert "gone ahead" in refusal(analysis.send(**ANSWERS))
    actions = list(Event.objects.filter(action__contains="vote table").values_list("action", flat=True))
    assert actions == ["viewed results of a vote table", "analysed a vote table", "analysed a vote table"]


def test_a_program_gets_the_question_as_the_cause_and_can_answer_it(upload):
    analysis = upload(UNTIDY)
    assert analysis.job["state"] == "failed"
    assert "is 'Sum, all' a reader?" in analysis.job["cause"]
    analysis.send(roles='"Sum, all=ignore",PCR=truth', meanings="unsure=missing")
    assert analysis.job["result"]["download"] == "report.zip"


def test_a_failure_leads_back_to_the_form_with_files_and_choices(upload, listed, home):
    analysis = upload(UNTIDY, confirm=True, scores=file("case,score\ns1,high\n", "net.csv"))
    analysis.send(**ANSWERS, margin=0.075, threshold=0.25, consensus="majority", title="Trial <1>", ratings=False)
    assert "net.csv, line 2: the score 'high' is not a number" in analysis.page
    assert {*ANSWERS["roles"], *ANSWERS["meanings"], "majority"} <= set(analysis.selected)
    for kept in ("<b>trial.csv</b> is kept", "<b>net.csv</b> is kept", 'value="7.5"', 'value="0.25"', '"Trial <1>"'):
        assert kept in analysis.page
    assert "Failed" in listed()

    analysis.send(**ANSWERS, scores=file("case,score\nx,1\n", "second.csv"))
    assert uploads(home) == ["second.csv", "trial.csv"]
    analysis.send(**ANSWERS, left_out="scores")
    assert "Download the report" in analysis.page


def test_votes_that_replace_others_are_confirmed_afresh_with_the_choices_that_still_apply(upload):
    analysis = upload("slides;a\n1;2\n", confirm=True)
    assert "no column named 'case'" in analysis.page
    analysis.send(votes=file(CLEAN), roles=["r1=model", "Gone=ignore"])
    assert analysis.selected == ["r2=reader", "r3=reader", "r1=model", "0=answer", "1=answer"]


def test_a_second_click_changes_nothing(upload, admin):
    analysis = upload(CLEAN, confirm=True)
    assert admin.post(f"/api{analysis.url}", {"title": "First"}).status_code == 202
    assert "Making the report" in analysis.page
    assert "gone ahead" in refusal(analysis.send(title="Second"))
    assert "<h1>First</h1>" in analysis.page


def test_a_table_that_has_been_cleared_away_is_asked_for_again(upload, home):
    analysis = upload(CLEAN, confirm=True)
    [folder] = [stored.path for stored in stored_folders() if stored.path.parent.name == "uploads"]  # for backups
    shutil.rmtree(folder)
    assert "<b>trial.csv</b> is no longer on the server" in analysis.page
    assert "Choose the file again" in refusal(analysis.send())


def test_names_and_answers_stay_text(upload, admin):
    analysis = upload(table_text({MARKUP: [MARKUP, "b"], "r2": [MARKUP, MARKUP]}), confirm=True, title=MARKUP)
    for _ in ("form", "report"):
        assert MARKUP in analysis.page
        assert MARKUP.encode() not in admin.get(analysis.url).content
        analysis.send(title=MARKUP)


def test_whoever_judges_slides_blind_does_not_see_a_colleagues_analysis(upload, listed, project, cast, admin):
    analysis = upload(CLEAN)
    Embargo.objects.create(user=cast.admin, slide=labelled_slide(project, "hidden", ""), holder="study:1")
    assert admin.get(analysis.url).status_code == 403
    assert analysis.url not in listed()


def test_an_erasure_leaves_nothing_of_the_patient(upload, listed, project, home):
    slide = labelled_slide(project, "H-4711", "")
    text = table_text(READERS | {"see also": ["see H-4711"] * 40}).replace("s1,", "H-4711,")
    waiting = upload(text, confirm=True, title="H-4711")
    done = upload(text, roles="see also=ignore", title="H-4711")
    assert "see H-4711" in waiting.page
    erase(subject=slide.case, by=None)
    work()
    assert "4711" not in waiting.page + done.page + listed() + str(list(Job.objects.values()))
    assert "An erasure deletes all uploaded analyses" in done.page
    assert not [path for path in home.rglob("*") if path.suffix in (".csv", ".zip")]


def test_deleting_an_analysis_deletes_its_tables_and_report(upload, admin, home):
    for analysis in (upload(UNTIDY), upload(CLEAN)):
        assert admin.delete(f"/api{analysis.url}").status_code == 204
        assert admin.get(analysis.url).status_code == 404
    assert not [*(home / "uploads").iterdir(), *(home / "jobs").iterdir(), *FileNote.objects.all()]
