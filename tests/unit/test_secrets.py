import json
import random
import string
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoiso.home import merging, screening
from autoiso.home.secrets.blanking import blank

WORD = "hunter2222"  # Only its name or its place tells that this is a secret.
RANDOM = "qZ7xK2mP9vL4dummy8Rt3Wn6"


def blanked(name, text, known=()):
    return blank(text.encode(), f"/home/{name}", known).content.decode()


@pytest.mark.parametrize(
    ("name", "line", "inside"),
    [
        (".bashrc", "export OPENAI_API_KEY=@@ OTHER=1", 'export OPENAI_API_KEY="${OPENAI_API_KEY-}" OTHER=1'),
        (".zshrc", "DB_PASSWORD='@@ x'; ls", 'DB_PASSWORD="${DB_PASSWORD-}"; ls'),
        (".zshrc", "db_password='a$$@@'", 'db_password="${db_password-}"'),
        (".zshrc", ': "${API_TOKEN:=@@}"', ': "${API_TOKEN:=}"'),
        (".zshrc", 'export "API_TOKEN=@@"', 'export "API_TOKEN=${API_TOKEN-}"'),
        (".bashrc", "alias x='MY_TOKEN=@@ deploy'", "alias x='MY_TOKEN= deploy'"),
        (".bashrc", "alias db='mysql -uroot -p@@ app'", "alias db='mysql -uroot -p app'"),
        (".bashrc", 'curl -H "Authorization: Bearer @@" x', 'curl -H "Authorization: Bearer " x'),
        (".bashrc", "export DB=postgres://me:@@@db/x", "export DB=${DB-postgres://db/x}"),
        (".bashrc", "# export OLD_TOKEN=@@", "# export OLD_TOKEN="),
        (".secrets", "export ANYTHING=@@", 'export ANYTHING="${ANYTHING-}"'),
        ("config.fish", "set -gx npm_token @@", 'set -gx npm_token "$npm_token"'),
        ("fish_variables", "SETUVAR --export HF_TOKEN:@@", "SETUVAR --export HF_TOKEN:"),
        (".npmrc", "\ufeffa=b\r\n//npm.test/:_authToken=@@\r\n", "\ufeffa=b\r\n//npm.test/:_authToken=\r\n"),
        ("pip.conf", "index-url = https://me:@@@pypi.test/simple", "index-url = https://pypi.test/simple"),
        ("config.toml", 'args = [\n"--api-key",\n"@@"]', 'args = [\n"--api-key",\n""]'),
        (".gitconfig", "[imap]\n\tpass = @@ # mine", "[imap]\n\tpass =  # mine"),
        ("a.json", '{"url": "https://a.test/?apiKey=@@&b=1"}', '{"url": "https://a.test/?apiKey=&b=1"}'),
        ("init.lua", 'vim.fn.setenv("API_KEY", "@@")', 'vim.fn.setenv("API_KEY", "")'),
        ("settings.xml", "<password>@@</password>", "<password></password>"),
        ("settings.xml", "<password>\n <![CDATA[@@]]>\n</password>", "<password>\n <![CDATA[]]>\n</password>"),
        ("fish_variables", "SETUVAR DB:postgres\\x3a//me\\x3a@@\\x40db", "SETUVAR DB:"),
        (".bashrc", "curl -s \\\n  -u me:@@ x", "curl -s \\\n  -u me: x"),
        (".bashrc", "npm config set //npm.test/:_authToken @@", "npm config set //npm.test/:_authToken "),
        (".bashrc", "PASSWORD='$@@!'", 'PASSWORD="${PASSWORD-}"'),
        ("tool.py", 'PASSWORD: str = "@@"', 'PASSWORD: str = ""'),
        (".vimrc", 'let $DB_PASSWORD = "@@"', 'let $DB_PASSWORD = ""'),
        ("init.lua", "password = [[@@]]", "password = [[]]"),
        (".gitconfig", '[url "https://oauth2:@@@git.test/"]', '[url "https://git.test/"]'),
        ("a.json", '["Bash(mysql -p@@:*)"]', '["Bash(mysql -p:*)"]'),
        (".curlrc", "proxy-user = me:@@\nsilent", "proxy-user = me:\nsilent"),
    ],
)
@pytest.mark.parametrize("secret", [WORD, RANDOM])
def test_only_the_literal_goes(name, line, inside, secret):
    assert blanked(name, line.replace("@@", secret, 1)) == inside


@pytest.mark.parametrize(
    ("name", "line"),
    [
        (".bashrc", "export SSH_AUTH_SOCK=$XDG_RUNTIME_DIR/agent PASSWORD_STORE_DIR=~/pw GIT_AUTHOR_NAME=Somebody"),
        (".zshrc", "KEYTIMEOUT=1 JUMP_KEY='^J' TOKENIZERS_PARALLELISM=false MAX_TOKENS=100000000"),
        (".zshrc", 'export GITHUB_TOKEN="$(pass show work/github2)" DB="mysql://$USER:$PW@db/x"'),
        (".zshrc", "export PINNED=9fceb02d0ae598e95dc970b74767f19372d61af8 GPG_KEY=3AA5C34371567BD2"),
        (".zshrc", "export LSCOLORS=GxFxCxDxBxegedabagaced CC=x86_64-w64-mingw32-gcc"),
        (".bashrc", 'read -rs -p "Password: " password; echo "token: $token"'),
        (
            ".gitconfig",
            '[user]\n\tsigningkey = ABCDEF0123456789\n[url "ssh://git@git.test/"]\n[credential]\nhelper = x',
        ),
        ("fish_variables", "SETUVAR fish_key_bindings:fish_default_key_bindings"),
        ("init.lua", "local token = next_token()\nlocal opts = { key = '<leader>ff', password = other }"),
        (".npmrc", "//npm.test/:_authToken=${NPM_TOKEN}\nalways-auth=true"),
        ("config.toml", 'env_key = "OPENAI_API_KEY"'),
    ],
)
def test_settings_and_code_stay(name, line):
    assert blanked(name, line) == line


def test_random_literals_are_found_under_harmless_names():
    chance = random.Random(1)
    literals = ["".join(chance.choices(string.ascii_letters + string.digits, k=32)) for _ in range(500)]
    assert sum(literal in blanked(".bashrc", f"export THING={literal}") for literal in literals) <= 2


def test_a_secret_is_blanked_wherever_else_it_occurs():
    found = blank(f"PASSWORD={WORD}\nlogin me {WORD}".encode(), "/home/.bashrc")
    assert WORD.encode() not in found.content and [number for number, _ in found.lines] == [1, 2]
    assert blanked("notes", f"use {WORD}") == f"use {WORD}" and blanked("notes", f"use {WORD}", found.values) == "use "


def test_a_passed_variable_keeps_its_value_and_another_keeps_the_rest():
    script = (
        blanked(".bashrc", f"export A='https://me:{WORD}@a.test/x y' B=https://me:{WORD}@b.test") + '; echo "$A|$B"'
    )
    shown = subprocess.run(["/bin/sh", "-c", script], env={"B": "passed"}, capture_output=True, text=True)
    assert shown.stdout == "https://a.test/x y|passed\n"
    settings = json.dumps({"env": {"A_TOKEN": WORD, "B_TOKEN": WORD}}).encode()
    assert json.loads(screening.screen(settings, "a.json", passed=["A_*"]).content) == {"env": {"B_TOKEN": ""}}


def test_a_file_that_would_not_parse_or_cannot_be_searched_is_withheld():
    with pytest.raises(screening.Withheld, match="line 1"):
        screening.screen(f'{RANDOM} = "a key"'.encode(), "config.toml")
    with pytest.raises(screening.Withheld):
        screening.screen(f"TOKEN={WORD}".encode("utf-16"), "settings")


PIECES = [
    "token",
    "PASSWORD",
    "=",
    ":",
    '"',
    "'",
    "\\",
    "$",
    "{",
    "}",
    " ",
    "\n",
    "://",
    "@",
    "-p",
    "mysql",
    WORD,
    RANDOM,
]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from([".bashrc", "a.fish", "a.json", "a.ini", "a.md"])
)
def test_any_text_keeps_its_lines(text, name):
    assert blanked(name, text).count("\n") == text.count("\n")


@pytest.mark.parametrize(
    ("name", "base", "own", "host", "merged", "is_whole"),
    [
        ("a.toml", "a = 1\n", "a = 1 # why\nb = 2\n", "a = 3\n", "a = 3 # why\nb = 2\n", True),
        ("a.toml", 'm = "ask"\n', 'm = "all"\n', 'm = "none"\n', 'm = "none"\n', False),
        ("a.toml", "r = [1, 2]\n", "r = [1, 2, 3]\n", "r = [2, 4]\n", "r = [2, 4, 3]\n", True),
        ("rc", "a\n", "a\nmine\n", "a\ntheirs\n", "a\ntheirs\nmine\n", True),
    ],
)
def test_changes_on_both_sides_are_merged(name, base, own, host, merged, is_whole):
    assert merging.merge(base.encode(), own.encode(), host.encode(), name) == (merged.encode(), is_whole)
