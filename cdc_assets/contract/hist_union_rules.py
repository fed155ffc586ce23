"""The `hist_union` section of the rules file."""

from cdc_assets.contract.section import Section


class HistUnionRules(Section):
    pass
