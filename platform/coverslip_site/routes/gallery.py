from django.urls import path

from coverslip_site.pages import gallery as pages
from studies.api.designing import SecondOpinions
from training import counts_api
from training.gallery import api as gallery

API = {
    "projects/<int:pk>/gallery/": gallery.Gallery,
    "projects/<int:pk>/gallery/items/": gallery.GalleryItems,
    "projects/<int:pk>/gallery/labels/": gallery.GalleryLabels,
    "projects/<int:pk>/second-opinions/": SecondOpinions,
    "projects/<int:pk>/counts/": counts_api.CountsTable,
    "slides/<int:pk>/cell-size/": counts_api.CellSize,
}

PAGES = [
    path("projects/<int:pk>/gallery/", pages.gallery, name="gallery"),
    path("projects/<int:pk>/counts/", pages.counts, name="counts"),
]
