"""What readers and models are judged by: the truth, the consensus, or the consensus of the other experts."""

from coverslip.stats.accuracy import JudgedReads
from coverslip.stats.consensus import ExpertConsensus
from coverslip.stats.intervals import Array
from coverslip.stats.panel import MISSING, Panel


class References:
    """A study's references, by their names in the results: "truth", "consensus" and "others"."""

    def __init__(self, panel: Panel, experts: ExpertConsensus) -> None:
        self.panel = panel
        study = panel.study
        # The truth of ratings is yes or no, so no grade can be judged by it.
        has_truth = not study.question.rating and bool((panel.truth != MISSING).any())
        wants_truth = study.reference == "truth" if study.reference else has_truth
        truth_leads = wants_truth and not study.question.rating

        self.lead = "truth" if truth_leads else "others"
        """The name of the reference that readers and models are compared by."""
        consensus = experts.answer
        if not truth_leads and experts.adjudicated.any():
            self.lead = "consensus"
            consensus = experts.shared_answer()
        self.lead_by_case = panel.truth if truth_leads else consensus
        self.for_scores = panel.truth if study.question.rating else self.lead_by_case
        """The code for each case that ROC curves are drawn against."""

        self.by_case: dict[str, Array] = {}
        """The code for each case, by reference. The one that leads comes first."""
        if truth_leads:
            self.by_case["truth"] = panel.truth
        self.by_case["consensus"] = consensus
        if has_truth:
            self.by_case["truth"] = panel.truth

        votes = panel.votes
        reads = panel.reads(votes)
        self.votes: dict[str, JudgedReads] = {}
        """All votes of the first arm, judged by each reference."""
        for name, codes in self.by_case.items():
            self.votes[name] = JudgedReads(panel, reads, votes.answer, codes[votes.case])
        self.votes["others"] = JudgedReads(panel, reads, votes.answer, experts.leave_one_out(votes))

    @property
    def lead_votes(self) -> JudgedReads:
        return self.votes[self.lead]

    @property
    def independent(self) -> str:
        """The name of the best reference that owes nothing to the vote that it judges."""
        return "others" if self.lead == "consensus" else self.lead
