"""What entries of `deny` match, and which are refused."""

import pytest

from autoiso.base.errors import Refusal
from autoiso.policy.patterns import PatternList
from autoiso.rules.keys import Key
from autoiso.rules.rule import Rule
from autoiso.state.tickets import Inputs


def pattern_list(*entries):
    return PatternList(Rule(Key.DENY, entries, "/p/.isolate", (3,) * len(entries)), "/p", Inputs())


def matches(entries, path):
    return pattern_list(*entries).match(f"/p/{path}", False, "/p") is not None


@pytest.mark.parametrize(
    ("entry", "hidden", "visible"),
    [
        ("*.{pem,key}", "d/a.key", "a.txt"),
        ("{a,b/{c,d}}.txt", "b/d.txt", "d.txt"),
        ("{a,b}", "{a,b}", "c"),
        (".env{,.local}", ".env", ".env.example"),
        ("{a}", "{a}", "a"),
        ("key[[:digit:]]", "key1", "keyd"),
        ("key[![:digit:]]", "keyd", "key1"),
        ("[]a]", "]", "b"),
        ("app/[id]/k.json", "app/[id]/k.json", "app/x/k.json"),
        ("app/[id]/*.json", "app/[id]/k.json", "app/[id]/k.txt"),
        ("a\\b", "a\\b", "b"),
        ("space ", "space ", "spaces"),
        ("a$'\\x0a'b", "a\nb", "anb"),
        ("*/./b", "a/b", "b"),
    ],
)
def test_an_entry_matches_as_a_pattern_and_literally(entry, hidden, visible):
    assert matches([entry], hidden) and not matches([entry], visible)


def test_an_exception_is_only_a_pattern():
    assert matches(["*", "![id]"], "[id]") and not matches(["*", "![id]"], "i")


@pytest.mark.parametrize(
    "entry",
    [
        "[z-a]",
        "[[:digits:]]",
        "[:digit:]",
        "a[",
        "*.{a,b",
        "{1..3}",
        "a\\",
        "*/../a",
        "**/.git/config",
        "!a",
        "{a,b}" * 9,
    ],
)
def test_a_bad_entry_is_refused_with_its_place_and_a_next_step(entry):
    with pytest.raises(Refusal, match=r"^/p/\.isolate:3: ") as caught:
        pattern_list(entry)
    assert "autoiso trust" in caught.value.hint
