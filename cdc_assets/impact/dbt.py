"""A mart's query from a dbt manifest. The models under it are recomputed too, whatever dbt made of them."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from cdc_assets.contract.errors import RulesError
from cdc_assets.contract.mart_rules import DbtModel
from cdc_assets.contract.section import nearest
from cdc_assets.contract.sql import identifier
from cdc_assets.impact.query import MartQuery, Statement, qualified, read_text

_COMPILE = "Run `dbt compile`, which leaves the mart as it is."

Node = dict[str, Any]


def query_from_dbt(rules: DbtModel, tables: Collection[str]) -> MartQuery:
    try:
        return _Project(rules, tables).query()
    except (ValueError, KeyError, TypeError, AttributeError):
        raise RulesError(f"{rules.manifest} is not a dbt manifest, or is cut short.", _COMPILE) from None


class _Project:
    def __init__(self, rules: DbtModel, tables: Collection[str]) -> None:
        self._rules = rules
        self._tables = {name.lower(): name for name in tables}
        self._manifest = json.loads(read_text(rules.manifest, _COMPILE))
        self._nodes: dict[str, Node] = self._manifest["nodes"] | self._manifest.get("sources", {})
        self._folder = rules.project or rules.manifest.parent.parent
        self._settings = self._folder / "dbt_project.yml"
        self._views: dict[str, Statement] = {}
        self._seeds: dict[str, tuple[str, str]] = {}
        self._checked_macros: set[str] = set()

    def query(self) -> MartQuery:
        if (adapter := self._manifest.get("metadata", {}).get("adapter_type")) not in (None, "duckdb"):
            raise RulesError(f"{self._rules.manifest} was compiled for {adapter}.", "Compile it with dbt-duckdb.")
        notes: tuple[str, ...] = ()
        if not self._settings.is_file():
            notes = (f"There is no {self._settings}, so a stale manifest goes unnoticed. Name it under 'project'.",)
        elif self._settings.stat().st_mtime > self._rules.manifest.stat().st_mtime:
            raise self._stale(self._settings)
        return MartQuery(self._statement(self._mart()), self._views, self._seeds, notes)

    def _mart(self) -> Node:
        models = {key: node for key, node in self._nodes.items() if node["resource_type"] == "model"}
        matches = [key for key, node in models.items() if self._rules.model in (key, node["name"])]
        if len(matches) > 1:
            raise RulesError(f"Several dbt models are called '{self._rules.model}'.", f"Name one of {matches}.")
        if not matches:
            guess = nearest(self._rules.model, [node["name"] for node in models.values()])
            hint = f"Did you mean '{guess}'? " if guess else ""
            raise RulesError(f"{self._rules.manifest} has no model '{self._rules.model}'.", hint + _COMPILE)
        return models[matches[0]]

    def _statement(self, model: Node) -> Statement:
        origin = f"dbt model '{model['name']}'"
        if model["resource_type"] != "model" or model.get("language", "sql") != "sql":
            raise RulesError(
                f"The mart depends on '{model['name']}', a dbt snapshot or Python model, which cannot be recomputed.",
                "Build the mart on sources, seeds and SQL models.",
            )
        if not (code := model.get("compiled_code")):
            raise RulesError(
                f"The {origin} is not compiled in {self._rules.manifest}.",
                f"{_COMPILE} `dbt parse` compiles nothing, and a selection must take in the mart's ancestors: "
                f"`--select +{self._rules.model}`.",
            )
        if model.get("relation_name") and model["relation_name"] in code:
            raise RulesError(
                f"The {origin} reads its own table, as an incremental model does.",
                "Run `dbt compile --full-refresh`, which gives its whole query and leaves the mart as it is.",
            )
        names = {parent["relation_name"]: qualified(self._name(parent)) for parent in self._parents(model)}
        if names:
            pattern = "|".join(re.escape(name) + r"(?!\w)" for name in sorted(names, key=len, reverse=True))
            code = re.sub(pattern, lambda match: names[match[0]], code)
        return Statement.parse(code, origin)

    def _parents(self, model: Node) -> list[Node]:
        """The relations in a model's compiled code, into which dbt has copied its ephemeral ancestors."""
        self._check_fresh(model, model.get("raw_code", ""), whole=True)
        parents = []
        for key in model.get("depends_on", {}).get("nodes", []):
            parent = self._nodes[key]
            is_ephemeral = parent.get("config", {}).get("materialized") == "ephemeral"
            parents += self._parents(parent) if is_ephemeral else [parent]
        return parents

    def _name(self, node: Node) -> str:
        if node["resource_type"] == "source":
            return self._source(node)
        table = node.get("alias") or node["name"]
        name = f"{node['unique_id']}.{table}"  # the table's own name comes last, since columns are qualified by it
        if node["resource_type"] == "seed":
            self._seeds[name] = (f"{identifier(node['schema'])}.{identifier(table)}", node["checksum"]["checksum"])
        elif name not in self._views:
            self._views[name] = self._statement(node)
        return name

    def _source(self, source: Node) -> str:
        in_dbt = f"{source['source_name']}.{source['name']}"
        stated = self._rules.sources.get(in_dbt)
        for name in [stated] if stated else [f"{source['schema']}.{source['identifier']}", in_dbt]:
            if name.lower() in self._tables:
                return self._tables[name.lower()]
        raise RulesError(
            f"The dbt source '{in_dbt}' is not a table in the rules, so its changes cannot be seen.",
            f"Add it under 'tables', or say which table it is under 'dbt.sources': {{{in_dbt}: <schema>.<table>}}.",
        )

    def _check_fresh(self, node: Node, code: str, whole: bool) -> None:
        """Refuse a model or macro of the project's own whose file no longer holds the code that was compiled."""
        project = self._manifest.get("metadata", {}).get("project_name")
        if not self._settings.is_file() or project not in (None, node.get("package_name")):
            return
        path = self._folder / node["original_file_path"].replace("\\", "/")
        now = "\n".join(read_text(path, _COMPILE).strip().splitlines()) if path.is_file() else ""
        then = "\n".join(code.removeprefix("\ufeff").strip().splitlines())
        if not (then == now if whole else then in now):
            raise self._stale(path)
        for key in set(node.get("depends_on", {}).get("macros", [])) - self._checked_macros:
            self._checked_macros.add(key)
            if macro := self._manifest["macros"].get(key):
                self._check_fresh(macro, macro["macro_sql"], whole=False)

    def _stale(self, path: Path) -> RulesError:
        return RulesError(f"{self._rules.manifest} is stale: {path} has changed since it was written.", _COMPILE)
