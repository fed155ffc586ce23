"""What the commands print, and how they exit."""

import json
import sys

import pytest

from cdc_assets.cli.main import main


@pytest.fixture
def cli(shop, monkeypatch, capsys):
    def call(*words, exits=0):
        monkeypatch.setattr(sys, "argv", ["cdc-assets", "impact", *words, str(shop.rules_path)])
        with pytest.raises(SystemExit) as ending:
            main()
        printed = "".join(capsys.readouterr())
        assert ending.value.code == exits, printed
        return printed

    return call


def test_the_commands_for_people(shop, cli):
    assert "ADOPTED: " in cli("baseline")
    assert "select orders.customer as customer from changed as orders" in cli("inspect")
    shop.change("update public.items set amount = 15 where id = 4", blocked=["public.orders"])
    assert "public.items yes 0 1 0" in " ".join(cli("status").split())
    assert "CAPTURED: " in cli("consume")
    proof = cli("prove")
    assert "COMPLETED: 1 of 1 candidate keys change" in proof and "public.orders is blocked" in proof
    assert "UPLOADED: " in cli("upload", "--to", str(shop.folder / "sent.json"))


def test_a_stale_baseline_is_one_object_and_exit_code_1(shop, cli):
    shop.capture("update public.items set amount = 15 where id = 4")
    assert json.loads(cli("prove", "--json"))["missed"] is None
    shop.capture("delete from public.items where id = 1")
    assert json.loads(cli("prove", "--json", exits=1))["outcome"] == "BASELINE_STALE"


def test_bad_rules_and_usage_exit_with_2(shop, cli):
    assert "Did you mean 'totals'" in cli("status", "--mart", "total", exits=2)
    shop.set_query("select customer from public.orders order by id limit 2")
    assert "because a LIMIT" in cli("inspect", exits=2)
    shop.mart_rules["sql"] = None
    assert "either 'sql' or 'dbt'" in cli("inspect", exits=2)
    shop.mart_rules["upload_token"] = "t"
    assert "looks like a credential" in cli("inspect", exits=2)
