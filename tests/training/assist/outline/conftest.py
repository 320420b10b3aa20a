import pytest

from training.assist.outline.known_outlines import validated_iou


@pytest.fixture(autouse=True)
def fresh_scores():
    """Ids repeat from test to test."""
    validated_iou.cache_clear()
