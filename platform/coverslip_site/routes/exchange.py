from django.urls import URLPattern

from annotations import exchange_api

API = {
    "projects/<int:pk>/annotation-imports/": exchange_api.AnnotationImports,
    "projects/<int:pk>/annotation-exports/": exchange_api.AnnotationExports,
}

PAGES: list[URLPattern] = []
