from django.urls import URLPattern

from training import findings_api as findings

API = {
    "predictions/<int:pk>/findings/": findings.Findings,
    "predictions/<int:pk>/marks/": findings.Marks,
    "predictions/<int:pk>/maps/<int:target>/<int:level>/<int:column>/<int:row>/": findings.MapTile,
}

PAGES: list[URLPattern] = []
