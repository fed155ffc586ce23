import pytest

from cdc_assets_tests.support import Log, delete, insert, rules_for, update


@pytest.fixture
def space(workspace):
    """A store with one release, of the rows 1 and 2, and a batch waiting that leaves the rows 1 and 3."""
    log = Log()
    space = workspace(rules_for("a") | {"retention": {"releases": 1, "minutes": 0}})
    space.deliver("1.jsonl", log.commit(insert("a", id=1, v="old"), insert("a", id=2, v="old"))).run()
    space.log = log
    return space.deliver(
        "2.jsonl", log.commit(update("a", id=1, v="new"), delete("a", id=2), insert("a", id=3, v="new"))
    )
