"""What the viewer needs for its links to the slide's case, to another slide beside it, and to its label image."""

from typing import Any

from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Case
from coverslip.slides.case_details import may_see_identities
from coverslip.slides.label_images import may_have_label_image
from coverslip.slides.models import Slide


def case_links_context(user: User, slide: Slide) -> dict[str, Any]:
    siblings = visible(user, Slide).filter(case=slide.case_id).exclude(pk=slide.pk)
    sibling_ids = list(siblings.values_list("pk", flat=True)[:2])
    return {
        "case_is_open": visible(user, Case).filter(pk=slide.case_id).exists(),
        "only_sibling": sibling_ids[0] if len(sibling_ids) == 1 else None,
        "offers_label_image": may_have_label_image(slide) and may_see_identities(user, slide.project),
    }
