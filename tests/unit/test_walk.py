import os

import pytest

from autoiso.base import paths
from autoiso.linux import walk


def make_deep(top, depth):
    folder = os.open(top, os.O_PATH)
    for _ in range(depth):
        os.mkdir("a", dir_fd=folder)
        folder, parent = os.open("a", os.O_PATH, dir_fd=folder), folder
        os.close(parent)
    os.close(folder)


def test_a_tree_of_any_depth_is_walked_as_far_as_paths_go_and_removed(tmp_path):
    top = tmp_path / "top"
    top.mkdir()
    make_deep(top, 5000)
    *listed, last = walk.walk(str(top))
    assert len(listed) > 1500 and all(folder.is_listed for folder in listed) and not last.is_listed
    (top / "a").chmod(0)
    (top / "link").symlink_to(tmp_path)
    (tmp_path / "kept").touch()
    walk.remove_tree(str(top))
    assert os.listdir(tmp_path) == ["kept"]


def test_a_folder_that_becomes_a_link_is_not_followed(tmp_path):
    for name in ("top/a/b", "secret/b/key"):
        (tmp_path / name).mkdir(parents=True)
    seen = []
    for folder in walk.walk(f"{tmp_path}/top"):
        seen += folder.entries
        if folder.depth == 1:
            (tmp_path / "top/a").rename(tmp_path / "moved")
            (tmp_path / "top/a").symlink_to(tmp_path / "secret")
    assert seen == ["a", "b"] and os.listdir(tmp_path / "top/a/b") == ["key"]


def test_a_walk_is_bounded(tmp_path):
    make_deep(tmp_path, 5)
    assert len(list(walk.walk(str(tmp_path), max_entries=5))) == 6
    with pytest.raises(walk.TooLarge):
        list(walk.walk(str(tmp_path), max_entries=4))


def test_a_long_chain_of_links_resolves_without_recursion(tmp_path):
    for number in range(2000):
        (tmp_path / str(number)).symlink_to(str(number + 1))
    assert paths.real(f"{tmp_path}/1990/../x") == f"{tmp_path}/x"
    assert paths.real(f"{tmp_path}/0") == f"{tmp_path}/0"
