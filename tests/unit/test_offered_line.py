import pytest

from autoiso.launcher.hook import after_the_cd


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("cd app && make; make test", "make; make test"),
        ("export KEY='dummy; cd x'; true; cd app", ""),
        ("KEY=dummy true && cd 'a;b' && make", "make"),
        ("cd /tmp; export KEY=dummy; cd app", None),
        ("true; export KEY=dummy; to_project", None),
        ("to_project dummy; make", "make"),
    ],
)
def test_nothing_that_ran_on_the_host_is_offered_inside(line, offered):
    assert after_the_cd(line) == offered
