import pytest
from world import CHECKOUT

from autoiso.base import paths
from autoiso.keeper import notices
from autoiso.linux.entries import Entry
from autoiso.policy import permissions
from autoiso.policy.evaluate import Evaluation
from autoiso.policy.model import Policy
from autoiso.project import resolve
from autoiso.rules import json_schema
from autoiso.services import rate_limit
from autoiso.state import reviews


def policy_of(home, text):
    (home / "app").mkdir(exist_ok=True)
    (home / "app/.isolate").write_text(text)
    return Evaluation(resolve.locate(str(home / "app")), []).policy


@pytest.mark.parametrize("field", Policy.field_types)
def test_every_field_is_part_of_a_policys_identity(home, field):
    policy = policy_of(home, '[files]\ndeny = ["x"]')
    other = () if field == "pattern_lists" else "another value"
    assert policy.replace(**{field: other}).identity() != policy.identity()


def test_where_a_rule_stands_and_a_grant_that_waits_are_not(home):
    plain = policy_of(home, '[files]\ndeny = ["x"]\n[network]\nlocal = false')
    moved = policy_of(home, '# why\n[network]\nlocal = false\n[files]\nread = ["/usr"]\ndeny = ["x"]')
    assert moved.identity() == plain.identity()
    assert permissions.of(moved).keys() == permissions.of(plain).keys()
    assert policy_of(home, '[files]\nread = ["src"]').identity() != policy_of(home, "").identity()


def test_stored_acceptances_keep_the_names_of_format_1():
    spellings = {
        Entry("file", "a'\n"): "Entry(kind='file', content=\"a'\\n\")",
        ("a.b", None): "('a.b', None)",
        None: "None",
    }
    for content, spelling in spellings.items():
        assert reviews.acceptance("/p", content) == f"/p\0{paths.digest(spelling)}"


def test_notices_resume_after_a_flood(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(rate_limit.time, "monotonic", lambda: now[0])
    limit = notices.NoticeLimit()
    assert sum(limit.admit("flood") is not None for _ in range(500)) == 20
    now[0] += 2
    assert limit.admit("later") == "later (and 480 earlier; see `autoiso log`)"


def test_the_committed_json_schema_is_the_generated_one():
    assert (CHECKOUT / "docs/isolate.schema.json").read_text() == json_schema.render() + "\n", "Run `make generated`."
