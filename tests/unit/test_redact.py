import re

import pytest

from autoiso.plan.redact import redact

SECRET = "dummy0secret0value0123456789"


@pytest.mark.parametrize(
    ("path", "line", "kept"),
    [
        (".bashrc", "export OPENAI_API_KEY=@ OTHER=1", 'export OPENAI_API_KEY="${OPENAI_API_KEY-}" OTHER=1'),
        (".zshrc", "DB_PASSWORD='@ x'; ls", 'DB_PASSWORD="${DB_PASSWORD-}"; ls'),
        (".zshrc", 'export GITHUB_TOKEN_WORK="$(pass show @)"', "export GITHUB_TOKEN_WORK="),
        (".bashrc", "alias x='MY_TOKEN=@ deploy'", " deploy'"),
        (".bashrc", "export ANYTHING=ghp_@", "export ANYTHING="),
        (".bashrc", 'curl -H "Authorization: Bearer @"', 'Bearer "'),
        (".bashrc", "export DATABASE_URL=postgres://me:@@db/x", "postgres://db/x"),
        (".secrets", "export ANYTHING=@", "export ANYTHING="),
        ("config.fish", "set -gx NPM_TOKEN @", 'set -gx NPM_TOKEN "$NPM_TOKEN"'),
        ("fish_variables", "SETUVAR --export HF_TOKEN:@", "HF_TOKEN:"),
        (".npmrc", "registry=https://npm.test/\r\n//npm.test/:_authToken=@\r\n", "registry=https://npm.test/\r\n"),
        (".npmrc", "_auth = @", "_auth = "),
        ("pip.conf", "index-url = https://me:@@pypi.test/simple", "https://pypi.test/simple"),
        ("config.toml", 'token = "@"\nindex = "x"', 'token = ""\nindex = "x"'),
        (".gitconfig", '[url "https://@@git.test/"]\n[github]\n\ttoken = @', '[url "https://git.test/"]'),
        ("settings.json", '{"env": {"ANTHROPIC_AUTH_TOKEN": "@"}, "model": "m"}', '""}, "model": "m"}'),
        ("init.lua", 'vim.g.api_key = "@"', 'vim.g.api_key = ""'),
        (".vimrc", "let g:gist_token = '@'", 'let g:gist_token = ""'),
        (".curlrc", "proxy-user = me:@\nsilent", "silent"),
    ],
)
def test_literal_secrets_are_blanked(path, line, kept):
    blanked = redact(re.sub("@(@?)", rf"{SECRET}\1", line).encode(), f"/home/{path}").decode()
    assert SECRET not in blanked and kept in blanked


@pytest.mark.parametrize(
    ("path", "line"),
    [
        (".bashrc", "export SSH_AUTH_SOCK=$XDG_RUNTIME_DIR/agent PASSWORD_STORE_DIR=~/pw GIT_AUTHOR_NAME=Somebody"),
        (".zshrc", "KEYTIMEOUT=1 JUMP_KEY='^J' TOKENIZERS_PARALLELISM=false MAX_TOKENS=100000000"),
        (
            ".gitconfig",
            '[user]\n\tsigningkey = ABCDEF0123456789\n[url "ssh://git@git.test/"]\n[credential]\nhelper = x',
        ),
        ("fish_variables", "SETUVAR fish_key_bindings:fish_default_key_bindings"),
        ("init.lua", "local token = next_token()\nlocal opts = { key = '<leader>ff' }"),
        (".npmrc", "//npm.test/:_authToken=${NPM_TOKEN}\nalways-auth=true"),
    ],
)
def test_settings_are_not_mistaken_for_secrets(path, line):
    assert redact(line.encode(), f"/home/{path}").decode() == line
