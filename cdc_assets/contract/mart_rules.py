"""One entry of the `marts` section of the rules file."""

from cdc_assets.contract.section import Section


class MartRules(Section):
    pass
