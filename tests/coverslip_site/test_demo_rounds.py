from coverslip.jobs.claiming import claim
from coverslip.jobs.models import Job
from coverslip_site.demo.builder import queue_idle_round
from tests.support.general import cells_project, layered_slide, regions_project, slide_of_cells
from training.rounds.lifecycle import request_round


def test_the_visitors_round_goes_before_those_that_the_demo_has_queued(cast):
    small = cells_project(cast.admin)
    slide_of_cells(small, "taught", cast.admin, split="train")
    queue_idle_round(small)
    own = regions_project(cast.admin)
    layered_slide(own, "taught", cast.admin, split="train")
    request_round(project=own, by=cast.admin, preset="quick")
    rounds = Job.objects.filter(kind="round")
    assert [claim(rounds).project, claim(rounds).project] == [own, small]
