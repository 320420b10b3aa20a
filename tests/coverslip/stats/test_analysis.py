from dataclasses import replace

import numpy as np
import pytest

from coverslip.errors import CoverslipError
from coverslip.stats.analysis import analyse
from coverslip.stats.consensus import find_consensus
from coverslip.stats.study import Model, Question, Reader, Vote
from tests.coverslip.stats.building import by_case, study_of, votes_of
from tests.support.simulated_studies import Population

GRADES = Question("123", "ordinal")
TRUTH = "+" * 48 + "-" * 26
PAPER = "+" * 45 + "-" * 3 + "+" * 6 + "-" * 20


def simulated(cases=74, readers=11, **population):
    random, population = np.random.default_rng(1), Population(**population)
    return population.draw(random, population.skills(random, readers), cases)


def estimates(performance, *names):
    return [getattr(performance, name).estimate for name in names]


def test_the_published_table_of_cases_gives_the_published_figures():
    found = analyse(study_of({"a": PAPER}, truth=TRUTH)).readers[0].against["truth"]
    assert found.confusion == {"+": {"+": 45, "-": 3}, "-": {"+": 6, "-": 20}}
    shares = estimates(found, "sensitivity", "specificity", "ppv", "npv")
    assert shares == pytest.approx([0.94, 0.77, 0.88, 0.87], abs=0.005)
    assert estimates(found, "accuracy", "odds_ratio") == pytest.approx([0.8784, 50], abs=5e-5)
    assert found.odds_ratio.low < 15 < 150 < found.odds_ratio.high


def test_a_balanced_sample_has_predictive_values_only_at_a_stated_prevalence():
    study = study_of({"a": PAPER}, truth=TRUTH, balanced=True)
    assert "no prevalence was stated" in analyse(study).readers[0].against["truth"].ppv.reason
    found = analyse(replace(study, prevalence=0.2)).readers[0].against["truth"]
    true, false, missed, cleared = 0.2 * 45 / 48, 0.8 * 6 / 26, 0.2 * 3 / 48, 0.8 * 20 / 26
    expected = [true / (true + false), cleared / (cleared + missed), cleared + missed]
    assert estimates(found, "ppv", "npv", "saved_time") == pytest.approx(expected)


def test_accuracy_is_given_with_and_without_not_classifiable():
    reader = analyse(study_of({"a": "++??--?+"}, truth="++++----")).readers[0]
    found = reader.against["truth"]
    assert reader.not_classifiable == 3
    assert estimates(found, "sensitivity", "specificity", "accuracy") == pytest.approx([1, 2 / 3, 4 / 5])
    assert [each.estimate for each in found.counting_not_classifiable.values()] == [0.5, 0.5, 0.5]


def test_only_experts_form_the_consensus_and_an_even_split_has_none():
    study = study_of({"a": "++?", "b": "+--", "new": "-++"}, readers=[Reader("new", "beginner")], cases=["unread"])
    consensus = find_consensus(study)
    assert consensus.answers == {"unread": None, "c0": "+", "c1": None, "c2": "-"}
    assert consensus.ties == {"c1": ["-", "+"]}


def test_an_adjudication_settles_ties_only_and_judges_no_expert():
    votes = {"a": "++", "b": "+-", "c": "+?", "new": "--"}
    results = analyse(study_of(votes, readers=[Reader("new", "beginner")], adjudications={"c0": "-", "c1": "-"}))
    assert (results.consensus.answers, results.consensus.adjudicated) == ({"c0": "+", "c1": "-"}, 1)
    others = {each.reader.name: each.against["others"].confusion for each in results.readers}
    assert others["new"] == {"+": {"-": 1}, "-": {"-": 1}}
    assert others["c"] == {"+": {"+": 1}}


def test_the_median_of_a_partly_ordered_scale_weighs_the_grades_together():
    question = Question("123d", "ordinal", unordered="d")
    consensus = find_consensus(study_of({"a": "11d1", "b": "2dd3", "c": "3dd ", "x": "d21 ", "y": "d 2 "}, question))
    assert consensus.answers == {"c0": "2", "c1": None, "c2": "d", "c3": None}
    assert consensus.ties == {"c1": ["1", "2", "d"], "c3": ["1", "3"]}


def test_weighted_kappa_covers_the_ordered_answers_only():
    graded = analyse(study_of({"a": "112233", "b": "121332"}, GRADES))
    mixed = analyse(study_of({"a": "112233dd1", "b": "121332d3d"}, Question("1d23", "ordinal", unordered="d")))
    assert (mixed.pairs[0].quadratic, mixed.pairs[0].linear) == (graded.pairs[0].quadratic, graded.pairs[0].linear)
    assert mixed.agreement.krippendorff_alpha == graded.agreement.krippendorff_alpha
    assert mixed.pairs[0].kappa.n == 9


@pytest.mark.parametrize("method", ["median", "majority", "dawid-skene"])
def test_the_consensus_of_the_others_is_that_of_a_study_without_her(method):
    random = np.random.default_rng(0)
    votes = {name: "".join(random.choice(list("112233? "), 40)) for name in "abcde"}
    results = analyse(study_of(votes, GRADES, consensus=method))
    assert results.lead == "others"
    for reader in results.readers:
        name = reader.reader.name
        others = find_consensus(study_of({**votes, name: ""}, GRADES, consensus=method)).answers
        truth = {case: answer for case, answer in others.items() if answer}
        alone = analyse(replace(study_of({name: votes[name]}, GRADES), truth=truth))
        assert reader.against["others"].confusion == alone.readers[0].against["truth"].confusion


@pytest.mark.parametrize(
    ("model", "cases", "endpoint", "verdict"),
    [
        ((0.9, 0.9), 74, "both", "inconclusive"),
        ((0.9, 0.9), 3000, "both", "non-inferior"),
        ((0.95, 0.7), 600, "both", "inferior"),
        ((0.95, 0.7), 600, "sensitivity", "non-inferior"),
    ],
)
def test_the_verdict_needs_evidence_on_every_endpoint(model, cases, endpoint, verdict):
    study = replace(simulated(cases, model=model), endpoint=endpoint)
    assert analyse(study).models[0].non_inferiority.verdict == verdict


def test_a_few_cases_without_an_error_prove_nothing():
    truth = "+++++-----"
    study = study_of(dict.fromkeys("abc", truth), truth=truth, models=[Model("m", by_case(truth))])
    results = analyse(study)
    assert results.models[0].non_inferiority.verdict == "inconclusive"
    assert results.agreement.fleiss_kappa.low < 0.5


def test_a_question_without_a_positive_answer_is_judged_by_accuracy():
    truth = "123" * 40
    votes = {"a": truth, "b": "2" + truth[1:], "c": truth[:-1] + "1"}
    found = analyse(study_of(votes, GRADES, truth, models=[Model("m", by_case("122" * 40))])).models[0]
    assert (found.non_inferiority.endpoint, found.non_inferiority.verdict) == (["accuracy"], "inferior")
    assert found.against["truth"].by_answer["2"]["ppv"].estimate == 0.5


def test_a_model_cannot_pass_by_abstaining_and_is_spared_what_a_reader_could_not_classify():
    study = study_of({"a": "+++?", "b": "+++?"}, truth="++++", models=[Model("m", by_case("++?+"))])
    found = analyse(study).models[0]
    assert found.non_inferiority.measures["sensitivity"].difference.estimate == pytest.approx(-1 / 3)
    (strict,) = found.other_comparisons.values()
    assert strict.measures["sensitivity"].difference.estimate == 0


def test_cases_that_the_model_learnt_from_stay_out_of_its_figures_only():
    study = simulated()
    (model,), learnt = study.models, list(study.truth)[:20]
    flagged = analyse(replace(study, models=[replace(model, left_out=learnt)], assisted=study.votes))
    kept = [vote for vote in study.votes if vote.case not in learnt]
    without = analyse(replace(study, votes=kept, assisted=kept))
    assert flagged.models[0] == replace(without.models[0], left_out=20)
    assert flagged.assistance == without.assistance
    assert flagged.agreement.fleiss_kappa.n == 74


def test_the_comparison_is_repeated_without_flagged_readers_and_for_other_groups():
    readers = [Reader("reader 1", flag="annotated a case"), *(Reader(f"reader {n}", "beginner") for n in (2, 3))]
    found = analyse(replace(simulated(), readers=readers)).models[0]
    assert found.non_inferiority.measures["accuracy"].readers == 9
    assert [each.measures["accuracy"].readers for each in found.other_comparisons.values()] == [8, 2]


def test_repeated_patients_widen_intervals_and_withhold_mcnemar_and_delong():
    once = simulated(40)
    once = replace(once, models=[*once.models, Model("other", scores=dict(zip(once.truth, range(40), strict=True)))])

    def repeated(by_case):
        return {f"{case}/{copy}": value for case, value in by_case.items() for copy in range(4)}

    copies = replace(
        once,
        votes=[vote._replace(case=f"{vote.case}/{copy}") for vote in once.votes for copy in range(4)],
        truth=repeated(once.truth),
        models=[replace(model, scores=repeated(model.scores)) for model in once.models],
    )
    results = [analyse(each) for each in (once, replace(copies, patients=repeated({c: c for c in once.truth})), copies)]
    for pick in (
        lambda each: each.agreement.fleiss_kappa,
        lambda each: each.pairs[0].kappa,
        lambda each: each.readers[0].against["truth"].accuracy,
        lambda each: each.models[0].auc,
        lambda each: each.models[0].non_inferiority.measures["accuracy"].difference,
    ):
        plain, by_patient, naive = (pick(each).estimate - pick(each).low for each in results)
        assert by_patient == pytest.approx(plain, rel=0.05)
        assert naive < 0.75 * plain
    assert [bool(each.models[0].beside[0].differences["accuracy"].mcnemar) for each in results] == [True, False, True]
    assert [each.area_differences[0].method for each in results] == ["DeLong", "jackknife over patients", "DeLong"]


def test_the_second_arm_is_compared_on_the_cases_read_in_both():
    study = replace(
        study_of({}, truth="++++--"),
        votes=votes_of({"a": "+-?+--", "b": "++-+-+"}, seconds=20),
        assisted=votes_of({"a": "++++  ", "b": "++++--"}, seconds=10),
    )
    found = analyse(study).assistance
    assert (found.overall.reads, found.overall.changed) == (10, 4)
    assert found.overall.differences["accuracy"].difference.estimate == pytest.approx((2 / 4 + 2 / 6) / 2)
    assert found.overall.classified_both_times["accuracy"].difference.estimate == pytest.approx(1 / 3)
    assert found.overall.time_ratio.estimate == pytest.approx(0.5)
    assert found.readers["b"].differences["accuracy"].mcnemar.only_first == 2


def test_the_best_threshold_in_hindsight_stands_beside_the_fixed_one():
    scores = dict(zip(by_case("++++----"), [0.9, 0.8, 0.7, 0.3, 0.4, 0.2, 0.1, 0.1], strict=True))
    found = analyse(study_of({"a": "++++----"}, truth="++++----", models=[Model("m", {}, scores, 0.7)])).models[0]
    assert found.against["truth"].saved_time.estimate == pytest.approx(0.9 + 0.1 / 4)
    assert [(each.threshold, each.saved_time.estimate) for each in found.best_thresholds] == [(0.3, 0.675)] * 3
    assert found.vouched_sensitivity == pytest.approx(0.2486, abs=1e-4)


@pytest.mark.parametrize(
    ("votes", "because"),
    [
        ({"a": "+-+"}, "only one reader voted"),
        ({"a": "+++", "b": "+++"}, "every vote gave the same answer"),
        ({"a": "+-  ", "b": "  +-"}, "no case was classified by two readers"),
        ({"a": "+", "b": "-"}, "it needs cases from at least two patients"),
        ({}, "no case was classified by two readers"),
    ],
)
def test_agreement_that_is_undefined_says_why(votes, because):
    found = analyse(study_of(votes)).as_json()
    for name in ("fleiss_kappa", "krippendorff_alpha", "gwet_ac1"):
        assert (found[name]["estimate"], found[name]["low"], found[name]["high"]) == (None, None, None)
        assert found[name]["reason"].startswith(f"undefined, because {because}")
    assert all(pair["estimate"] is None and pair["reason"] for pair in found["cohen_kappa"] if len(votes["a"]) > 1)


def test_without_positives_nothing_about_them_is_made_up():
    model = Model("m", scores=dict.fromkeys(by_case("----"), 0.1), threshold=0.5)
    results = analyse(study_of({"a": "--+-", "b": "----"}, truth="----", models=[model]))
    reader, model = results.readers[0].against["truth"], results.models[0]
    reasons = {each.reason for each in (reader.sensitivity, reader.odds_ratio, reader.saved_time, model.auc)}
    assert reasons == {model.non_inferiority.reason} == {"undefined, because there are no positive cases"}
    assert reader.specificity.estimate == 0.75


def test_one_reader_gives_no_verdict():
    found = analyse(simulated(3000, readers=1)).models[0].non_inferiority
    assert (found.verdict, "one reader" in found.reason) == ("undefined", True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"votes": [Vote("c0", "a", "+"), Vote("c0", "a", "-")]}, "a voted twice on case c0"),
        ({"votes": [Vote("c0", "a", "x")]}, "a on case c0: 'x' is not one of"),
        ({"truth": {"c0": "x"}}, "Case c0: 'x' is not one of"),
        ({"margin": 5}, "margin is a share"),
        ({"question": Question("-+0"), "consensus": "median"}, "no median"),
    ],
)
def test_a_study_that_contradicts_itself_is_refused(change, message):
    with pytest.raises(CoverslipError, match=message):
        analyse(replace(study_of({"a": "+"}), **change))


def test_of_a_crowd_all_count_and_the_busiest_are_listed(monkeypatch):
    study = study_of({"a": "+-+-", "b": "+", "c": "+--", "d": "--"})
    whole = analyse(study)
    monkeypatch.setattr("coverslip.stats.panel.MAX_READERS_IN_DETAIL", 2)
    part = analyse(study)
    assert [(pair.a, pair.b) for pair in part.pairs] == [("a", "c")]
    assert (part.agreement, part.groups) == (whole.agreement, whole.groups)


def test_a_model_without_errors_is_bounded_by_its_cases_and_not_by_how_few_the_readers_are():
    votes = {"a": "+" + "-" * 14, "b": "-++" + "-" * 12} | dict.fromkeys("cde", "-" * 15)
    study = study_of(votes, truth="-" * 15, models=[Model("m", by_case("-" * 15))])
    gap = analyse(study).models[0].non_inferiority.measures["specificity"].difference
    # Wilson's bound for 15 of 15 is 79.6%, and the experts stand at 96%.
    assert 0.796 - 0.96 - 0.01 < gap.low < 0.796 - 0.96
