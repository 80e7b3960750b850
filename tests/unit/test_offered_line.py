import pytest

from autoiso.base.command_lines import after_the_cd, with_auto_isolate


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("cd app && make; make test", "make; make test"),
        ("export KEY='dummy; cd x'; true; cd app", ""),
        ("KEY=dummy true && cd 'a;b' && make", "make"),
        ("cd /tmp; export KEY=dummy; cd app", None),
        ("echo (cd app; echo x)", None),
        ("true; export KEY=dummy; to_project", None),
        ("cd /tmp; export KEY=dummy; to_project", None),
        ("cd app; export MODE=dev; make", "export MODE=dev; make"),
        ("cd ../app && make && cd src && ls", "make && cd src && ls"),
        ("to_project dummy; make", "make"),
    ],
)
def test_nothing_that_ran_on_the_host_is_offered_inside(line, offered):
    assert after_the_cd(line, "/lab/app") == offered


@pytest.mark.parametrize(
    ("line", "advised"),
    [
        ("(cd app && make test)", "env -C app auto-isolate make test"),
        ("(cd app; make && ls) | wc", "env -C app auto-isolate sh -c 'make && ls' | wc"),
        ('for d in */; do (cd "$d" && git pull); done', 'for d in */; do env -C "$d" auto-isolate git pull; done'),
        ("for d in a b; do cd $d; make; cd ..; done", "for d in a b; do env -C $d auto-isolate make; done"),
        ("for d in a b; cd $d; make; cd -; end", "for d in a b; env -C $d auto-isolate make; end"),
        ("echo $(cd app && pwd)", "echo $(env -C app auto-isolate pwd)"),
        ("x=$(to_project)", "env -C /lab/app auto-isolate COMMAND"),
    ],
)
def test_an_excursion_gets_the_line_that_works(line, advised):
    assert with_auto_isolate(line, "/lab/app") == advised
