"""The way back after a sandbox could write a folder."""

from world import wait_for


def link_a_dotfile(world):
    world.write("dots/vimrc", "set number")
    world.host("ln -s dots/vimrc ~/.vimrc")


def test_forget_brings_linked_dotfiles_back_once_the_sandbox_has_ended(world):
    link_a_dotfile(world)
    pane = world.pane("--write", str(world.home))
    assert "stays distrusted" in world.autoiso("forget", "--writable", "--yes")
    pane.close()
    assert "autoiso forget --writable" in world.blocked("cat ~/.vimrc").stderr
    world.autoiso("stop", "--yes")
    wait_for(lambda: not world.sandboxes())
    assert world.run("autoiso", "forget", "--writable").returncode != 0
    assert "~/.vimrc -> ~/dots/vimrc" in world.autoiso("forget", "--writable", "--yes")
    assert world.inside("cat ~/.vimrc") == "set number"


def test_a_folder_that_another_project_still_writes_stays_recorded(world):
    link_a_dotfile(world)
    world.approve('[files]\nwrite = ["~"]', world.lab / "other/.isolate")
    world.inside("true", cwd=world.lab / "other")
    wait_for(lambda: not world.sandboxes())
    assert "No record" in world.autoiso("forget", "--writable", "--yes")
    world.blocked("cat ~/.vimrc")
