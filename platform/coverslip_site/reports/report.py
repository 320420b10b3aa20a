"""One study's report, as a part of a page, as a file of its own, and figure by figure."""

from collections.abc import Callable

from django.utils.safestring import SafeString

from coverslip.stats.analysis import Results


class Report:
    """`Report(analyse(study))`. Its styles are part of the stylesheet of every page."""

    def __init__(self, results: Results) -> None:
        self.results = results

    @property
    def headline(self) -> str:
        """The one plain sentence that the report leads with."""
        raise NotImplementedError

    @property
    def figures(self) -> list[str]:
        """The names, each a slug, of the figures that this study has."""
        raise NotImplementedError

    def svg(self, name: str) -> str:
        """One of `figures` as an SVG file. Any other name raises `KeyError`."""
        raise NotImplementedError

    def fragment(
        self,
        *,
        case_url: Callable[[str], str | None] | None = None,
        figure_url: Callable[[str], str] | None = None,
    ) -> SafeString:
        """HTML for a page that has its own <h1>. Figures are drawn in place; `figure_url` is where `svg` is served."""
        raise NotImplementedError

    def document(self) -> str:
        """The whole report as one HTML file that needs no other."""
        raise NotImplementedError
