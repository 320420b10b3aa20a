from django.urls import path

from coverslip_site.pages import gallery as pages
from studies.api.designing import SecondOpinions
from training import reports_api as reports
from training.gallery import api as gallery

API = {
    "projects/<int:pk>/gallery/": gallery.Gallery,
    "projects/<int:pk>/gallery/items/": gallery.GalleryItems,
    "projects/<int:pk>/gallery/labels/": gallery.GalleryLabels,
    "projects/<int:pk>/second-opinions/": SecondOpinions,
    "projects/<int:pk>/counts/": reports.CountsTable,
    "slides/<int:pk>/cell-size/": reports.CellSize,
}

PAGES = [
    path("projects/<int:pk>/gallery/", pages.gallery, name="gallery"),
    path("projects/<int:pk>/counts/", pages.counts, name="counts"),
]
