"""An admin's endpoints for studies: the draft, its cases and readers, and opening and closing it."""

from collections.abc import Sized
from typing import Any, cast

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.projects.models import Project
from coverslip.web.api import Endpoint
from coverslip.web.links import link_to_send
from studies.design import candidates, cases, drafts, links, readers, serializers, stages
from studies.design.blinding import blinding_flags
from studies.design.checklist import check_draft
from studies.design.models import Item, Reader, Stage, Study
from studies.design.power_estimate import estimate_power
from studies.design.reminders import remind_reader
from studies.design.second_opinion import ask_second_expert
from studies.design.serializers import StudySerializer


class StudyEndpoint(Endpoint):
    def study(self, pk: int) -> Study:
        return self.fetch(Study, pk, admin=True)

    def page_of_list(self, rows: Sized, serializer: Any) -> Response:
        return self.page(cast(Any, rows), serializer)


class Studies(Endpoint):
    @extend_schema(responses=StudySerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        return self.page(self.fetch(Project, pk, admin=True).studies.all(), StudySerializer)

    @extend_schema(request=serializers.NewStudySerializer, responses={201: StudySerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Start a draft from one of the three designs."""
        project = self.fetch(Project, pk, admin=True)
        study = drafts.create_study(project=project, by=self.user, **self.body(serializers.NewStudySerializer))
        return Response(StudySerializer(study).data, 201)


class SecondOpinions(Endpoint):
    @extend_schema(request=serializers.SecondOpinionSerializer, responses={201: StudySerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Send a subset of the labelled objects, balanced by class, to a second expert. The study opens by itself."""
        project = self.fetch(Project, pk, admin=True)
        study = ask_second_expert(project=project, by=self.user, **self.body(serializers.SecondOpinionSerializer))
        return Response(StudySerializer(study).data, 201)


class OneStudy(StudyEndpoint):
    @extend_schema(responses=StudySerializer)
    def get(self, request: Request, pk: int) -> Response:
        return Response(StudySerializer(self.study(pk)).data)

    @extend_schema(request=StudySerializer, responses=StudySerializer)
    def patch(self, request: Request, pk: int) -> Response:
        """Only a draft."""
        study = self.study(pk)
        with self.editing(study, StudySerializer, lock=drafts.lock_draft) as changes:
            drafts.update_study(study=study, by=self.user, **changes)
        return Response(StudySerializer(study).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Only a draft."""
        drafts.delete_study(study=self.study(pk), by=self.user)
        return Response(status=204)


class StudyCandidates(StudyEndpoint):
    @extend_schema(
        parameters=[serializers.CandidateQuerySerializer], responses=serializers.CandidateSerializer(many=True)
    )
    def get(self, request: Request, pk: int) -> Response:
        """The slides or objects that can be picked."""
        study = self.study(pk)
        found = candidates.Candidates(study, self.user, **self.query(serializers.CandidateQuerySerializer))
        response = self.page_of_list(found, serializers.CandidateSerializer)
        candidates.note_findings_shown(study, self.user, (row["slide"] for row in response.data["results"]))
        return response


class StudyCases(StudyEndpoint):
    @extend_schema(responses=serializers.ItemSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Cases and teaching examples, except those that you are reading yourself."""
        return self.page_of_list(check_draft(self.study(pk)).items_for(self.user), serializers.ItemSerializer)

    @extend_schema(request=serializers.PickSerializer, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        """Add candidates by hand."""
        cases.add_cases(study=self.study(pk), by=self.user, **self.body(serializers.PickSerializer))
        return Response(status=204)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Remove them all."""
        cases.remove_cases(study=self.study(pk), by=self.user)
        return Response(status=204)


class OneCase(Endpoint):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        item = self.fetch(Item, pk, admin=True)
        cases.remove_cases(study=item.study, cases=[item.pk], by=self.user)
        return Response(status=204)


class Samples(StudyEndpoint):
    @extend_schema(request=serializers.SampleSerializer, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        """Add a seeded random sample."""
        cases.add_sample(study=self.study(pk), by=self.user, **self.body(serializers.SampleSerializer))
        return Response(status=204)


class StudyReaders(StudyEndpoint):
    @extend_schema(responses=serializers.ReaderSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Who reads, and how far each has come."""
        return self.page_of_list(check_draft(self.study(pk)).readers, serializers.ReaderSerializer)

    @extend_schema(request=serializers.NewReaderSerializer, responses={201: serializers.ReaderSerializer})
    def post(self, request: Request, pk: int) -> Response:
        reader = readers.add_reader(study=self.study(pk), by=self.user, **self.body(serializers.NewReaderSerializer))
        reader.flags = blinding_flags(reader)
        return Response(serializers.ReaderSerializer(reader).data, 201)


class OneReader(Endpoint):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        readers.remove_reader(reader=self.fetch(Reader, pk, admin=True), by=self.user)
        return Response(status=204)


class ReaderLink(Endpoint):
    @extend_schema(request=serializers.LinkRequestSerializer, responses=serializers.LinkSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """A new link for a reader from outside. It replaces her earlier one, even if an account has taken that."""
        reader = self.fetch(Reader, pk, admin=True)
        secret = links.issue_link(reader=reader, by=self.user, **self.body(serializers.LinkRequestSerializer))
        link = link_to_send(request, "reader-link", secret)
        return Response(serializers.LinkSerializer({"link": link, "expires_at": reader.expires_at}).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        links.withdraw_link(reader=self.fetch(Reader, pk, admin=True), by=self.user)
        return Response(status=204)


class ReaderReminder(Endpoint):
    @extend_schema(request=None, responses={202: None})
    def post(self, request: Request, pk: int) -> Response:
        """Remind her by mail of the reading that she has not handed in. The link that she holds goes on working."""
        remind_reader(reader=self.fetch(Reader, pk, admin=True), by=self.user)
        return Response(status=202)


class DraftChecklist(StudyEndpoint):
    @extend_schema(responses=serializers.ReviewSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """What keeps a draft from opening, what to think twice about, and its power."""
        check = check_draft(self.study(pk))
        power_estimate = estimate_power(check) if check.study.stage == Stage.DRAFT else None
        state = {"problems": check.problems, "warnings": check.warnings, "outlook": power_estimate}
        return Response(serializers.ReviewSerializer(state).data)


class PredictCases(StudyEndpoint):
    @extend_schema(request=None, responses={202: None})
    def post(self, request: Request, pk: int) -> Response:
        """Have the draft's model version predict the slides that it has not yet."""
        stages.predict_cases(study=self.study(pk))
        return Response(status=202)


class OpenStudy(StudyEndpoint):
    @extend_schema(request=None, responses=StudySerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Freeze the design, cases, truth, model answers and readers, and let the reading begin."""
        study = self.study(pk)
        stages.open_study(study=study, by=self.user)
        return Response(StudySerializer(study).data)


class CloseStudy(StudyEndpoint):
    @extend_schema(request=None, responses=StudySerializer)
    def post(self, request: Request, pk: int) -> Response:
        """End the voting, in both arms. If the stage is then `adjudicating`, call it again once ties are settled."""
        study = self.study(pk)
        stages.close_study(study=study, by=self.user)
        return Response(StudySerializer(study).data)
