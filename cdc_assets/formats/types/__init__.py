"""The type system that every format shares. docs/types.md is the specification.

A *cell* is a value's canonical text. In an image it is a JSON string, or a JSON integer or boolean with that text.
"""

from cdc_assets.formats.types.columns import key_text
from cdc_assets.formats.types.publishing import cell_sql, published_type, widest

__all__ = ["cell_sql", "key_text", "published_type", "widest"]
