"""The tutorial and the README show what a real terminal does."""

import re

from netlab import GIT_TOKEN
from world import CHECKOUT, wait_for

PROMPT = r"^app\$ *\s*\Z"


def steady(text):
    """It lacks what differs from run to run, and a popup's frame."""
    text = re.sub(r"\b[0-9a-f]{6}\b|(?<=checkpoint )\d[\w :-]*|(?<=undo )\d+|(?<=\[0\] 0:)\w+", "", text)
    return re.sub(r"[ │]+", " ", text)


def test_each_line_that_the_pages_show_appears(world, net, tmux):
    world.write(".bashrc", "PS1='\\W$ '\n")
    world.write("Downloads/prices.csv", "tea,4\ncoffee,5\n")
    world.write(".git-credentials", f"https://me:{GIT_TOKEN}@git.test\n")
    world.host(
        f"rm probe.py; git remote add origin {net.repository('me/app')}; git config --global credential.helper store"
    )
    world.autoiso("setup", "--yes", "--shell", "bash")
    pane, screens = tmux.start(config=world.home / ".tmux.conf"), []
    pane.expect(PROMPT)

    def run(line, answer=""):
        pane.type(line)
        if answer:
            tmux.client.expect(r"Enter for no:|\[y/N\] *$")
            tmux.client.keys("-l", answer)
            tmux.client.expect(rf"[]:] {answer}")
            screens.append(tmux.client.text())
            tmux.client.keys("Enter")
        wait_for(lambda: re.search(rf"(?ms){re.escape(line)}.*{PROMPT}", pane.text()), tmux.client.text)
        screens.append(pane.text())

    run("cat ~/.ssh/id_ed25519")
    run("cp ~/Downloads/prices.csv .")
    run("autoiso allow ~/Downloads", "once")
    run("cp ~/Downloads/prices.csv . && git add prices.csv && git commit -qm 'Add prices'")
    run("git push -q -u origin main", "always")
    run("git status -sb | head -1")
    run("echo 'an idea' > notes.txt; sleep 3")
    run("rm -r notes.txt src")
    screens.append(tmux.client.text())
    pane = tmux.press("E")
    pane.expect(PROMPT)
    run("autoiso undo", "y")
    run("cat notes.txt")
    screens.append(tmux.client.text())
    seen = steady("\n".join(screens).replace(str(world.home), "/home/me").replace("git.test", "example.com"))
    for page in ("docs/tutorial.md", "README.md"):
        blocks = re.findall(r"(?s)```console\n(.*?)```", (CHECKOUT / page).read_text())
        assert blocks and not [line for block in blocks for line in block.splitlines() if steady(line) not in seen]
