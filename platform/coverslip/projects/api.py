"""Endpoints for a project's members, invitations and cases."""

from django.db import transaction
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.projects import cases, members
from coverslip.projects.access import lock_project, visible
from coverslip.projects.letters import send_invitation
from coverslip.projects.models import Case, Invitation, Membership, Project
from coverslip.projects.serializers import (
    CaseSerializer,
    InvitationOrderSerializer,
    InvitationSerializer,
    MemberSerializer,
    NewInvitationSerializer,
    RoleSerializer,
    SplitsSerializer,
)
from coverslip.web.api import Endpoint
from coverslip.web.edits import StaleEdit, conflicts
from coverslip.web.links import link_to_send


class Members(Endpoint):
    @extend_schema(responses=MemberSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        return self.page(project.memberships.select_related("user"), MemberSerializer)

    @extend_schema(request=MemberSerializer, responses={201: MemberSerializer})
    def post(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        body = self.body(MemberSerializer)
        member = members.add_member(project=project, username=body["user"]["username"], role=body["role"], by=self.user)
        return Response(MemberSerializer(member).data, 201)


class OneMember(Endpoint):
    @extend_schema(request=RoleSerializer, responses=MemberSerializer)
    def put(self, request: Request, pk: int) -> Response:
        membership = self.fetch(Membership, pk, admin=True)
        with self.editing(membership, RoleSerializer) as changes:
            members.change_role(membership=membership, by=self.user, **changes)
        return Response(MemberSerializer(membership).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        members.remove_member(membership=self.fetch(Membership, pk, admin=True), by=self.user)
        return Response(status=204)


class Invitations(Endpoint):
    @extend_schema(responses=InvitationSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        return self.page(members.open_invitations().filter(project=project), InvitationSerializer)

    @extend_schema(request=InvitationOrderSerializer, responses={201: NewInvitationSerializer})
    def post(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        invitation, secret = send_invitation(project=project, by=self.user, **self.body(InvitationOrderSerializer))
        link = link_to_send(request, "join", secret)
        return Response({"id": invitation.pk, "link": link}, 201)


class OneInvitation(Endpoint):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        members.revoke_invitation(invitation=self.fetch(Invitation, pk, admin=True), by=self.user)
        return Response(status=204)


class Splits(Endpoint):
    @extend_schema(request=SplitsSerializer, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        """Put a batch of cases into a split, for instance to reserve them as test cases."""
        project = self.fetch(Project, pk, admin=True)
        body = self.body(SplitsSerializer)
        with transaction.atomic():
            lock_project(project)
            self._refuse_stale_splits(project, body["cases"], body["split"])
            cases.set_splits(project=project, by=self.user, **body)
        return Response(status=204)

    def _refuse_stale_splits(self, project: Project, case_ids: list[int], split: str) -> None:
        """Here, `seen` has each case's split by its id."""
        chosen = {str(case.pk): case for case in visible(self.user, Case).filter(project=project, pk__in=case_ids)}
        stored = {key: case.split for key, case in chosen.items()}
        current = conflicts(dict.fromkeys(chosen, split), self.seen(), stored)
        if current:
            phrases = [f"{chosen[key].reference} is now in {current[key] or 'no split'}" for key in current]
            raise StaleEdit(current, phrases)


class OneCase(Endpoint):
    @extend_schema(request=CaseSerializer, responses=CaseSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        case = self.fetch(Case, pk, admin=True)
        with self.editing(case, CaseSerializer) as changes:
            cases.update_case(case=case, by=self.user, **changes)
        return Response(CaseSerializer(case).data)
