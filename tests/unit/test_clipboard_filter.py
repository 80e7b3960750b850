from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from autoiso.launcher.clipboard_filter import ClipboardFilter


@given(st.lists(st.integers(0, 40)), st.sampled_from([b"\a", b"\x1b\\"]))
def test_an_answer_loses_its_text_however_it_is_split(cuts, end):
    keys = b"ls\x1b[A\x1b]52;c;ZHVtbXk=" + end + b"\x1b]11;rgb\a"
    places, filter = [0, *sorted(cuts), len(keys)], ClipboardFilter()
    admitted = b"".join(filter.admit(keys[start:stop]) for start, stop in pairwise(places))
    assert admitted == keys.replace(b"ZHVtbXk=", b"")
