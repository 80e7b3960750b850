"""Generated lines of dotfiles, model-labelled as holding a secret or not. `@@` stands for the literal."""

import base64
import random
import string
import uuid

LETTERS_AND_DIGITS = string.ascii_letters + string.digits
NAMED = [
    (".bashrc", "export SERVICE_TOKEN=@@"),
    (".bashrc", "export servicePassword='@@'"),
    (".zshrc", 'typeset -gx CLIENT_SECRET="@@"'),
    (".zshrc", ': "${DEPLOY_API_KEY:=@@}"'),
    (".zshrc", "alias up='upload --auth-token @@ .'"),
    (".zshrc", "ask() { curl -H 'X-Api-Key: @@' \"$1\"; }"),
    (".profile", 'export CACHE_URL="redis://:@@@cache.test:6379/0"'),
    (".profile", "alias box='sshpass -p @@ ssh box.test'"),
    (".profile", "echo @@ | docker login --password-stdin"),
    ("config.fish", "set -Ux STORAGE_SECRET @@"),
    ("init.lua", 'require("chat").setup({ apiKey = "@@" })'),
    (".vimrc", "let g:paste_password = '@@'"),
    ("init.el", '(setq forge-token "@@")'),
    ("settings.json", '{"args": ["serve", "--secret",\n "@@"]}'),
    ("settings.json", '{"url": "https://mcp.test/?user=me&access_token=@@"}'),
    ("config.toml", '[registry]\nauth_token = "@@"'),
    ("config.yml", "site:\n  oauth_token: @@"),
    ("settings.xml", "<server><password>@@</password></server>"),
    ("gradle.properties", "repoPassword=@@"),
    (".gitconfig", "[sendemail]\n\tsmtpPass = @@"),
    (".msmtprc", "password @@"),
    ("tool.py", 'HEADERS = {"Authorization": "Bearer @@"}'),
]
UNNAMED = [
    (".bashrc", "export WORK=@@"),
    (".zshrc", 'export MY_THING="@@"'),
    (".zshrc", "alias go-live='deploy @@'"),
    ("config.fish", "set -gx OTHER @@"),
    ("init.lua", 'local value = "@@"'),
    ("settings.json", '{"env": {"VALUE": "@@"}}'),
    ("config.yml", "value: @@"),
    (".bashrc", "export NOTIFY=https://chat.test/hooks/@@"),
]
HARMLESS = [
    (".zshrc", "zinit ice ver'{commit}'"),
    (".bashrc", "export PINNED={commit}"),
    ("lock.json", '{{"plugin": {{"branch": "main", "commit": "{commit}"}}}}'),
    (".bashrc", "TOOL_SHA256={digest}"),
    (".bashrc", 'echo "{digest}  tool.tar" | sha256sum -c'),
    (".bashrc", "export GPG_KEY={key_id}"),
    (".gitconfig", "[user]\n\tsigningkey = {fingerprint}"),
    (".gitconfig", "[user]\n\tsigningkey = ssh-ed25519 AAAAC3NzaC1lZDI1NTE5{public}"),
    ("nix.conf", "trusted-public-keys = cache.test-1:{public}"),
    ("lock.json", '{{"integrity": "sha512-{public}"}}'),
    (".bashrc", "export LS_COLORS='di=01;34:ln=01;36:*.m4a=38;5;{number}'"),
    (".bashrc", "export LSCOLORS=GxFxCxDxBxegedabagaced"),
    (".zshrc", "export FZF_DEFAULT_OPTS='--color=bg+:#{colour},hl:#{colour}'"),
    (".zshrc", "# See https://gist.test/someone/{gist}"),
    (".zshrc", "# See https://video.test/watch?v={video}"),
    (".bashrc", "export PATH=/nix/store/{store}-tool-1.2/bin:$PATH"),
    (".bashrc", "export SUBSCRIPTION_ID={uuid}"),
    (".bashrc", 'export API_TOKEN="$(pass show service/{number})"'),
    (".bashrc", 'read -rs -p "Password: " password'),
    (".bashrc", "chars=abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"),
    (".zshrc", "export MAX_OUTPUT_TOKENS={number}000 KEYTIMEOUT={number}"),
    (".zshrc", "export CC=x86_64-w64-mingw32-gcc-{number} MODEL=Llama3-70B-Instruct-Q4_K_M"),
    ("config.toml", 'env_key = "SERVICE_API_KEY"'),
    ("init.lua", 'map("n", "<leader>{number}", {{ key = "<C-{number}>", token = next_token() }})'),
]


def _of(chance, alphabet, length):
    return "".join(chance.choices(alphabet, k=length))


def _base64(chance, size):
    return base64.b64encode(chance.randbytes(size)).decode()


def _uuid(chance):
    return str(uuid.UUID(int=chance.getrandbits(128)))


GENERATORS = {
    "letters and digits, 20 to 48": lambda chance: _of(chance, LETTERS_AND_DIGITS, chance.randint(20, 48)),
    "letters and digits, 12 to 19": lambda chance: _of(chance, LETTERS_AND_DIGITS, chance.randint(12, 19)),
    "lower case and digits, 24 to 40": lambda chance: _of(
        chance, string.ascii_lowercase + string.digits, chance.randint(24, 40)
    ),
    "base64, 32 to 64": lambda chance: _base64(chance, chance.choice([24, 30, 32, 48])),
    "hexadecimal, 32 or 64": lambda chance: chance.randbytes(chance.choice([16, 32])).hex(),
    "hexadecimal, 40": lambda chance: chance.randbytes(20).hex(),
    "UUID": _uuid,
    "a word and a number": lambda chance: (
        chance.choice(["Summer", "hunter", "tr0mbone"]) + str(chance.randint(100, 9999))
    ),
}


def with_secrets(templates, generate, count, seed):
    chance = random.Random(seed)
    for number in range(count):
        (name, line), secret = templates[number % len(templates)], generate(chance)
        yield name, line.replace("@@", secret, 1) + "\n", secret


def harmless(count, seed):
    chance = random.Random(seed)
    for number in range(count):
        name, line = HARMLESS[number % len(HARMLESS)]
        fields = {
            "commit": chance.randbytes(20).hex(),
            "digest": chance.randbytes(32).hex(),
            "key_id": chance.randbytes(8).hex().upper(),
            "fingerprint": chance.randbytes(20).hex().upper(),
            "public": _base64(chance, 33),
            "number": chance.randrange(256),
            "colour": chance.randbytes(3).hex(),
            "gist": chance.randbytes(16).hex(),
            "video": _of(chance, LETTERS_AND_DIGITS, 11),
            "store": _of(chance, "0123456789abcdfghijklmnpqrsvwxyz", 32),
            "uuid": _uuid(chance),
        }
        yield name, line.format(**fields) + "\n"
