"""A sound new image that has just its shape's members, in their order, is kept as a JSON array of their values.

The names would be half of all the bytes that the replay moves. `native/images.hpp` spells the array in the same way.
"""

from collections.abc import Sequence
from typing import Any

from cdc_assets.replay.reading.jsontext import compact, members_of, parse


def terse(image: bytes) -> bytes:
    """Each value keeps its spelling."""
    return compact(list(members_of(image).values()))


def in_full(image: bytes, names: Sequence[str]) -> bytes:
    """A new image as an object, whether it was terse or not."""
    return compact(named(parse(image), names)) if image.startswith(b"[") else image


def named(image: Any, names: Sequence[str]) -> Any:
    """Like `in_full`, for one that is parsed."""
    return dict(zip(names, image, strict=True)) if type(image) is list else image
