import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotations.labels.answers import label_slide
from annotations.labels.models import Label
from annotations.labels.opinions import record_opinion
from tests.support.helpers import add_slide, draw, picture, work


@pytest.fixture
def send(project, cast, signed_in):
    for name, case in {"a": "007", "b": "007", "c": "7", "d": "008"}.items():
        add_slide(project, name, picture(40, 30), case=case)
    client = signed_in(cast.admin)

    def send(text):
        table = SimpleUploadedFile("t.csv", text.encode())
        answer = client.post(f"/api/projects/{project.pk}/label-imports/", {"table": table}).json()
        work()
        return client.get(f"/api/jobs/{answer['id']}/").json() if "id" in answer else {"cause": answer["detail"]}

    return send


def labels(project):
    return "".join(label[:1] or "-" for label in project.slides.values_list("label", flat=True))


def test_slides_are_found_by_name_or_stem_and_a_second_time_adds_nothing(project, cast, send):
    label_slide(slide=project.slides.get(name="d.png"), answer="negative", by=cast.annotator)
    table = "Slide;Label;Split\nA.PNG;pos;test\nb;0;\nd.png;Positive;\nlost.png;1;\n"
    result = send(table)["result"]
    assert (labels(project), project.cases.get(name="007").split) == ("pn-d", "test")
    assert result["unmatched"] == ["lost.png"]
    assert "People have labelled d.png otherwise" in result["notes"][1]
    assert send(table)["state"] == "done"
    assert Label.objects.count() == 4


def test_a_case_is_the_one_typed_and_a_negative_one_is_so_on_every_slide(project, send):
    send("case,label\n007,negative\n7,positive\n")
    assert labels(project) == "nnp-"


def test_an_imported_objects_class_does_not_stand_in_for_the_slides_label(project, cast, send):
    project.classes.filter(name="tinea").update(name="positive")
    shape = draw(project.slides.get(name="a.png"), cast.admin, "positive", (0, 0, 9, 9)).shape
    record_opinion(shape, project.classes.get(name="positive"), None)
    send("file,label\na.png,positive\n")
    assert labels(project) == "p---"


def test_a_case_is_not_labelled_by_half_for_somebody_who_judges_the_rest_blind(project, cast, send):
    project.slides.get(name="b.png").embargoes.create(user=cast.admin, holder="assignment:1")
    assert "another admin" in send("case,label\n007,positive\n")["cause"]
    assert labels(project) == "----"


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("case,label\n008,negative\n007,positive\n", "line 3: case 007 has 2 slides"),
        ("file,label\na.png,negative\na,positive\n", "line 3: a.png is listed twice, with the label negative and"),
        ("file,case,label\na.png,,positive\n,007,negative\n", "line 3: a.png is both positive and negative"),
        ("file,label,split\na,negative,test\nb,negative,train\n", "line 3: its case 007 is in test"),
        ("file,label\nx.png,negative\n", "names none of the project's slides"),
        ("file,label\na.png,\n", "Name the column with the answers 'label'"),
    ],
)
def test_a_table_that_cannot_be_right_changes_nothing(project, send, table, cause):
    assert cause in send(table)["cause"]
    assert labels(project) == "----"
    assert not project.cases.exclude(split="").exists()


def test_a_table_that_changes_a_pixel_size_says_so(project, send):
    assert send("file,mpp\na,0.25\n")["result"]["notes"] == []
    [note] = send("file,mpp\na,0.5\n")["result"]["notes"]
    assert note == "a.png: The manifest changed the pixel size from 0.25 to 0.5 µm."


def test_a_table_of_labels_is_read_like_a_manifest_and_names_its_columns(project, send):
    [note] = send("Patient no;Diagnosis;Age\n007;negative;61\n008;positive;\n")["result"]["notes"]
    assert labels(project) == "nn-p"
    assert note == "t.csv: 'Patient no' gives the case. 'Diagnosis' gives the label. Kept with the cases: 'Age'."
    assert list(project.slides.filter(case_details__value="61").values_list("name", flat=True)) == ["a.png", "b.png"]


def test_slides_of_one_name_are_told_apart_by_their_case(project, send):
    project.slides.filter(name="d.png").update(name="c.png")
    assert "c.png fits several files (7/c.png, 008/c.png)" in send("file,label\nc.png,positive\n")["cause"]
    send("file,case,label\nc.png,008,positive\nc.png,7,negative\n")
    assert labels(project) == "--np"
