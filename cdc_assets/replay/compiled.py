"""The optional compiled module, whose sources are in `native/`. It changes no result."""

from typing import TYPE_CHECKING, TypeAlias

from cdc_assets.contract.native import native_module

if TYPE_CHECKING:
    from cdc_assets.replay import _native

Module: TypeAlias = "_native.Module"
Built: TypeAlias = "_native.Built"


def compiled() -> "Module | None":
    return native_module("cdc_assets.replay")
