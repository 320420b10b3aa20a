"""What the sentences of a report claim when readers, cases or votes are few."""

import random
import re
from dataclasses import replace

import pytest

from coverslip.stats.analysis import analyse
from coverslip.stats.model_performance import WITHOUT_OWN_VOTE
from coverslip.stats.study import Model, Question, Reader
from studies.reports.cautions import cautions
from studies.reports.headline import headline, scope_sentences
from studies.reports.methods_paragraph import methods_paragraph
from studies.reports.report import Report
from studies.reports.second_arm import assistance_sentence
from tests.coverslip.stats.building import by_case, study_of, votes_of
from tests.support.studies import labelled_slides, opened, vote

TRUTH = "+++++-----"
TWO_EXPERTS = {"a": "++++-+----", "b": "+++-+-+---"}
SETTLED = by_case("   ++--")


def with_model(votes, answers, **more):
    return analyse(study_of(votes, models=[Model("m", by_case(answers))], **more))


def said(results):
    return " ".join(cautions(results))


def test_the_adjudicator_settles_the_reference_and_a_fair_comparison_stays():
    results = with_model(TWO_EXPERTS, TRUTH, adjudications=SETTLED, adjudicator="Judge")
    assert headline(results).startswith("By the adjudicated consensus, ")
    assert "5 positive cases (experts 80%) and cleared 100% of 5 negative cases (experts 80%)" in headline(results)
    assert scope_sentences(results).endswith("with ties settled by Judge.")
    assert "helped to make" in said(results)
    assert "the model found 80% of the positive cases (experts 60%)" in said(results)
    unadjudicated = with_model(TWO_EXPERTS, TRUTH).models[0].non_inferiority
    assert results.models[0].other_comparisons[WITHOUT_OWN_VOTE] == unadjudicated
    assert "against the adjudicated consensus" in methods_paragraph(results)
    assert results.as_json()["reference"] == "consensus"


def test_a_known_truth_leads_whatever_the_adjudicator_says():
    assert with_model(TWO_EXPERTS, TRUTH, truth=TRUTH, adjudications=SETTLED).lead == "truth"


def test_an_adjudicator_who_cannot_classify_a_case_leaves_it_open():
    results = with_model(TWO_EXPERTS, TRUTH, adjudications=by_case("   ?+--"))
    assert "4 positive cases" in headline(results)
    assert "rests on 9 cases, and leaves out 1 without a reference" in scope_sentences(results)
    assert "settled 3, leaving 1 with no consensus" in said(results)


def test_no_expert_is_judged_by_her_own_vote_alone():
    results = with_model({"a": "+-+-+-", "b": "++    "}, "+-+-+-", adjudications={"c1": "-"})
    assert [reader.against[results.lead].accuracy.n for reader in results.readers] == [2, 2]


@pytest.mark.parametrize(("model", "verdict"), [("++--", "inconclusive"), ("----", "inferior")])
def test_a_model_is_not_called_worse_for_the_experts_advantage_alone(model, verdict):
    """Where the experts are split, the model never sides with the adjudicator; beside each expert, that is a draw."""
    votes = {"a": "+++-" * 20, "b": "++-+" * 20}
    results = with_model(votes, model * 20, adjudications=by_case("  ++" * 20), endpoint="accuracy")
    assert results.models[0].non_inferiority.measures["accuracy"].difference.high < -0.05
    assert results.models[0].non_inferiority.verdict == verdict
    assert ("is worse than" in headline(results)) == (verdict == "inferior")
    assert "would narrow the doubt" not in said(results)
    assert (">inferior<" in Report(results).fragment().replace(" ", "")) == (verdict == "inferior")


def test_the_second_arm_is_not_judged_by_a_reference_that_the_first_made():
    study = study_of(TWO_EXPERTS, assisted=votes_of(dict.fromkeys("ab", TRUTH)))
    assert analyse(replace(study, adjudications=SETTLED)).assistance == analyse(study).assistance


def test_without_an_adjudicator_disputed_cases_are_not_counted_twice():
    results = with_model(TWO_EXPERTS, TRUTH)
    assert "found 80% of the positive cases (experts 60%) and cleared 80% of the negative" in headline(results)
    assert "count 4 disputed cases among both" in said(results)


def test_the_counts_of_a_headline_add_up_in_every_design():
    checked = 0
    for seed in range(80):
        chance = random.Random(seed)

        def answers(marks="+++---? ", chance=chance):
            return "".join(chance.choices(marks, k=14))

        study = study_of(
            {name: answers() for name in "abcd"[: chance.randint(2, 4)]},
            truth=chance.choice(["", answers("++-- ")]),
            adjudications=chance.choice([{}, by_case(answers())]),
            models=[Model("m", by_case(answers()), left_out=["c0"][: chance.randint(0, 1)])],
            cases=list(by_case("+" * 14)),
            consensus=chance.choice([None, "dawid-skene"]),
        )
        results = analyse(study)
        counts = [int(count) for count in re.findall(r"of (\d+) (?:positive|negative) case", headline(results))]
        covered, _, left_out = scope_sentences(results).partition("rests on ")[2].partition(" leaves out ")
        left_out = sum(map(int, re.findall(r"\d+", left_out)))
        assert not covered or int(covered.split()[0]) + left_out == 14
        if counts:
            checked += 1
            assert sum(counts) + left_out == 14, seed
    assert checked > 30


@pytest.mark.parametrize(("positives", "verdict"), [(2, "inconclusive"), (5, "inconclusive"), (6, "inferior")])
def test_a_handful_of_cases_gives_no_verdict(positives, verdict):
    truth = "+" * positives + "-" * 20
    results = with_model(dict.fromkeys("ab", truth), "-" * len(truth), truth=truth, endpoint="sensitivity")
    assert results.models[0].non_inferiority.verdict == verdict
    assert ("97.5% confidence" in headline(results)) == (verdict == "inferior")
    assert "the average expert in sensitivity" in headline(results)


def test_many_cases_of_a_few_patients_give_no_verdict():
    patients = by_case("pqr" * 10)
    results = with_model(dict.fromkeys("ab", "+" * 30), "-" * 30, patients=patients, endpoint="accuracy")
    assert headline(results).endswith("cases of fewer than 6 patients cannot rule out chance.")


def test_a_model_that_is_clearly_lower_is_not_said_to_be_not_shown_worse():
    results = with_model(dict.fromkeys("ab", "+" * 200), "-" * 12 + "+" * 188, endpoint="accuracy")
    assert results.models[0].non_inferiority.verdict == "inconclusive"
    assert "clearly below the average expert in accuracy" in said(results)
    assert "not shown to be worse" not in said(results)


def second_arm(assisted, cases=20):
    truth = "+-" * (cases // 2)
    first = votes_of(dict.fromkeys("abcd", "+" * cases), seconds=10)
    second = votes_of({name: truth[:count] for name, count in assisted.items()}, seconds=5)
    return analyse(replace(study_of({}, truth=truth), votes=first, assisted=second))


def test_one_reader_in_the_second_arm_shows_no_gain():
    results = second_arm({"a": 20})
    sentence = assistance_sentence(results)
    assert sentence.startswith("Only 1 of 4 readers read again with the model’s help, which is too few")
    assert "accuracy on 20 cases went from 50% to 100%" in sentence
    assert "clear" not in sentence
    assert "hold for this reader alone" in Report(results).fragment()
    assert "second arm: b (0 of 20 cases), c (0 of 20 cases), d (0 of 20 cases)." in said(results)
    assert "1 of 4 readers saw the model’s findings" in methods_paragraph(results)
    assert "only cases as a random effect" in methods_paragraph(results)


def test_a_gain_is_claimed_for_those_who_read_again():
    results = second_arm({"a": 20, "b": 20, "c": 16})
    assert re.match(r"Only 3 of 4 readers .* For them, .* 100% \(a clear gain\)", assistance_sentence(results))
    assert "second arm: c (16 of 20 cases), d (0 of 20 cases)." in said(results)
    complete = second_arm(dict.fromkeys("abcd", 20))
    assert assistance_sentence(complete).startswith("With the model’s help, readers’ accuracy on 20 cases went")
    assert "second arm" not in said(complete)


def test_few_cases_or_an_interval_without_width_make_nothing_clear():
    assert "clear" not in assistance_sentence(second_arm(dict.fromkeys("abcd", 4), cases=4))
    assert "fell by 50% (which may be chance)" in assistance_sentence(second_arm(dict.fromkeys("abcd", 20)))


def test_faultless_ratings_keep_an_interval():
    question = Question("123", "ordinal", rating=True)
    truth = {f"c{case}": ("negative", "positive")[case % 2] for case in range(12)}
    study = replace(study_of(dict.fromkeys("ab", "13" * 6), question), truth=truth)
    assert analyse(study).ratings.mean_reader.low < 0.9


def test_readers_who_stopped_early_are_named():
    results = analyse(study_of({"a": TRUTH, "b": "++-"}, readers=[Reader(name) for name in "abc"]))
    assert headline(results).startswith("The two readers gave the same answer")
    assert "rests on 3 cases, and leaves out 7 that fewer than two readers classified" in scope_sentences(results)
    assert "Not everybody read every case: b (3 of 10), c (0 of 10)." in said(results)
    assert "A further 1 reader gave no vote. Of those who voted, 1 did not read" in methods_paragraph(results)


def test_the_methods_describe_no_analysis_that_could_not_be_made():
    methods = methods_paragraph(with_model({"a": TRUTH}, TRUTH))
    for claim in ("Agreement was measured", "was scored", "was tested", "McNemar", "random effects", "even split"):
        assert claim not in methods
    assert "could not be tested, because" in methods


def test_every_form_of_a_report_on_synthetic_slides_says_so():
    study = study_of(TWO_EXPERTS, truth=TRUTH, models=[Model("m", by_case(TRUTH))])
    for synthetic in (True, False):
        report = Report(analyse(replace(study, synthetic=synthetic)))
        forms = [report.headline, report.text(), methods_paragraph(report.results), *map(report.svg, report.figures)]
        assert {"synthetic" in form.lower() for form in forms} == {synthetic}
        assert report.results.as_json()["synthetic"] is synthetic


def test_the_downloads_of_a_study_on_synthetic_slides_say_so(project, admin):
    project.synthetic = True
    project.save()
    study = opened(project, labelled_slides(project, "pn"))
    for name in "AB":
        vote(study, name, "pn")
    url = f"/api/studies/{study.pk}/"
    admin.post(f"{url}close/")
    assert "On synthetic slides, the two readers" in admin.get(f"{url}report/").text
    assert "Synthetic slides" in admin.get(f"{url}figures/votes/").text
    assert admin.get(f"{url}results/").json()["synthetic"] is True
    for part in ("report/", "figures/votes/", "votes/", "key/", "history/"):
        assert 'filename="synthetic-trial-' in admin.get(url + part)["Content-Disposition"]
