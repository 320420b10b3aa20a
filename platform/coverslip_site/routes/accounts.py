from typing import Any

API: dict[str, Any] = {}

PAGES: list[Any] = []
