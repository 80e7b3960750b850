"""Which folder becomes the writable one."""

import pytest


def project(world, cwd, launcher="auto-isolate"):
    return world.run(launcher, "printenv", "ISOLATE_ENV", cwd=cwd, check=True).stdout.strip()


def test_a_repository_is_the_project(world):
    assert project(world, world.app / "src") == str(world.app)


def test_the_physical_folder_counts(world):
    (world.home / "shortcut").symlink_to(world.app / "src")
    assert world.host("cd ~/shortcut; auto-isolate printenv ISOLATE_ENV") == str(world.app)


def test_a_plain_marked_folder_is_the_project(world):
    world.write("plain/.isolate")
    assert project(world, world.write("plain/a/b/file").parent) == str(world.home / "plain")


def test_a_repository_above_the_marked_tree_is_not_the_project(world):
    world.repository(world.home / "mono")
    assert project(world, world.write("mono/part/.isolate").parent) == str(world.home / "mono/part")


def test_in_a_collection_each_child_is_a_project_for_good(world):
    deep = world.write("lab/scratch/deep/file").parent
    assert project(world, deep) == str(deep.parent)
    world.host("rm -rf app/.git other/.git", cwd=world.lab)
    assert project(world, deep) == str(deep.parent)


def test_the_collections_own_folder_gets_everything_and_says_so(world):
    result = world.attempt("cat other/notes; test ! -e .git", cwd=world.lab)
    assert (result.returncode, result.stdout) == (0, "sibling-secret") and "collection" in result.stderr


def test_a_planted_repository_does_not_capture_a_collection(world):
    world.inside("git init -q; mkdir scratch", cwd=world.lab)
    assert project(world, world.lab / "scratch") == str(world.lab / "scratch")


def test_project_marker_needs_approval_and_lapses(world):
    world.write(world.marker, 'project = "marker"')
    assert project(world, world.app) == str(world.app)
    assert "write all of ~/lab" in world.autoiso("trust", "--yes")
    assert project(world, world.app) == str(world.lab)
    world.write(world.marker, "")
    assert project(world, world.app) == str(world.app)


@pytest.mark.parametrize("folder", ["", ".config/gh", "..", "/tmp", "/etc"])
def test_the_home_its_dot_folders_and_the_system_are_never_a_project(world, folder):
    world.write(".isolate")
    world.repository(world.home / ".config")
    script = "cat ~/.ssh/* ~/.config/gh/* ~/lab/other/notes; test ! -w /etc && touch ~/private"
    result = world.run("isolate", "sh", "-c", script, cwd=world.home / folder)
    assert (result.returncode, result.stdout) == (0, "") and "only a private home" in result.stderr
    assert not (world.home / "private").exists()


def test_a_marked_home_makes_each_child_a_project(world):
    world.write(".isolate")
    assert project(world, world.write("plain/deep/file").parent) == str(world.home / "plain")


def test_isolate_without_a_marker(world):
    world.repository(world.home / "repo")
    assert project(world, world.write("repo/sub/file").parent, "isolate") == str(world.home / "repo")
    assert project(world, world.write("plain/sub/file").parent, "isolate") == str(world.home / "plain/sub")


def test_a_submodule_belongs_to_its_superproject(world):
    world.host("git -c protocol.file.allow=always submodule add -q ../other vendor")
    assert project(world, world.app / "vendor") == str(world.app)
    world.inside("git commit -q --allow-empty -m inside", cwd=world.app / "vendor")


@pytest.mark.parametrize("layout", ["normal", "bare", "relative"])
def test_a_linked_worktree_can_commit(world, layout):
    main = world.app
    if layout == "bare":
        main = world.lab / "app.git"
        world.host(f"git clone -q --bare . {main}")
    world.host("git worktree add -q ../feature -b feature", cwd=main)
    tree = world.lab / "feature"
    if layout == "relative":
        world.write(tree / ".git", "gitdir: ../app/.git/worktrees/feature\n")
        world.write("lab/app/.git/worktrees/feature/gitdir", "../../../../feature/.git\n")
    world.inside("touch new; git add new; git commit -qm from-worktree", cwd=tree)
    assert "from-worktree" in world.host("git log --oneline feature", cwd=main)
    world.blocked("touch ../app/src/main.c", cwd=tree)


@pytest.mark.parametrize("forgery", ["echo 'gitdir: ../other/.git' > .git", "ln -s ../other/.git .git",
                                     "echo 'gitdir: ../other/.git/worktrees/real' > .git"])  # fmt: skip
def test_a_git_pointer_alone_grants_nothing(world, forgery):
    world.host("git worktree add -q ../real", cwd=world.lab / "other")
    forged = world.write("lab/forged/file").parent
    world.host(forgery, cwd=forged)
    assert "git will fail here" in world.blocked("touch ../other/.git/file", cwd=forged).stderr
