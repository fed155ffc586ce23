import re

from cdc_assets.operate.changes import TableChange, changes_since_previous
from cdc_assets_tests.support import Log, delete, insert, rules_for, update


def test_the_page_stands_alone_and_shows_users_text_as_text(workspace, tmp_path):
    hostile = "<script>alert(1)</script>"
    space = workspace(rules_for(hostile))
    space.deliver("<img src=x>.jsonl", Log().commit(update(hostile, id=hostile))).run()
    space.project().report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "0 of 1 tables are complete" in page
    assert "&lt;script&gt;" in page
    assert "Look for a lost insert" in page
    assert not re.search(r"<script|<img|<link|https?://", page)


def test_changes_are_counted_by_key(workspace):
    log, space = Log(), workspace(rules_for("a", "b"))
    first = space.deliver("1.jsonl", log.commit(*(insert("a", id=n, v="x") for n in range(4)))).run()
    assert changes_since_previous(first.release) is None
    batch = log.commit(update("a", id=0, v="x"), update("a", id=1, v=None), delete("a", id=2), insert("a", id=9, v="x"))
    changes = changes_since_previous(space.deliver("2.jsonl", batch).run().release)
    assert changes.tables == [TableChange("public.a", "complete", "complete", added=1, changed=1, removed=1)]
    assert (changes.earlier_id, changes.new_files) == (first.id, 1)
