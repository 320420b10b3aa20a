"""Endpoints for a slide's density map and its hot spot."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.slides.models import Slide
from coverslip.web.api import Endpoint
from training.density.serializers import (
    DensityClassesSerializer,
    DensityMapSerializer,
    DensityQuerySerializer,
    HotSpotQuerySerializer,
    HotSpotSerializer,
)
from training.density.slide_density import SlideDensity
from training.measurements.measurer import Measurer


class DensityClasses(Endpoint):
    @extend_schema(responses=DensityClassesSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The classes of which the slide can have a density map."""
        measurer = Measurer(self.fetch(Slide, pk).project, self.user)
        return Response(DensityClassesSerializer(measurer).data)


class DensityMap(Endpoint):
    @extend_schema(parameters=[DensityQuerySerializer], responses=DensityMapSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """How dense some classes are around each place, by the promoted version and people's corrections."""
        slide = self.fetch(Slide, pk)
        query = self.query(DensityQuerySerializer)
        density = SlideDensity(slide, self.user, query.get("class_id", []))
        return Response(density.map(query.get("radius")))  # a serializer would take seconds over a million values


class HotSpot(Endpoint):
    @extend_schema(parameters=[HotSpotQuerySerializer], responses=HotSpotSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The circle of a given area that holds the most of some classes."""
        slide = self.fetch(Slide, pk)
        query = self.query(HotSpotQuerySerializer)
        density = SlideDensity(slide, self.user, query.get("class_id", []))
        return Response(HotSpotSerializer(density.hot_spot(query["area"])).data)
