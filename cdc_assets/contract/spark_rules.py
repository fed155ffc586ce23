"""The `spark` section of the rules file."""

import re

from pydantic import Field, field_validator

from cdc_assets.contract.section import Section


class SparkRules(Section):
    master: str | None = Field(
        None, description="A Spark master URL. By default the running session's, or spark-submit's, or this machine."
    )
    config: dict[str, str] = Field({}, description="Spark settings, such as `spark.executor.memory`.")

    @field_validator("config")
    @classmethod
    def _holds_no_credentials(cls, config: dict[str, str]) -> dict[str, str]:
        for name in config:
            if re.search(r"secret|password|token|credential|access[._]key", name, re.IGNORECASE):
                raise ValueError(f"'{name}' looks like a credential. Put it in the cluster's own settings instead")
        return config
