"""Generated markers."""

import json

from hypothesis import strategies as st

FOLDERS = ["~/a", "~/a/b", "~/a/b/c", "~/d", "~/lab/app/src"]
PATHS = st.lists(st.sampled_from(FOLDERS), max_size=3)
PATTERNS = st.lists(st.sampled_from([*FOLDERS, "b", "!b", "f*", "!file", "c/", "!~/a/b"]), max_size=3).filter(
    lambda entries: not entries or not all(entry.startswith("!") for entry in entries)
)
HOSTS = st.lists(st.sampled_from(["a.test", "*.a.test", "b.a.test", "c.test:8080"]), max_size=2)
FILES = {"files.read": PATHS, "files.write": PATHS, "files.deny": PATTERNS, "files.protect": PATTERNS}
MARKERS = st.fixed_dictionaries(
    {},
    optional=FILES
    | {
        "use": st.lists(st.sampled_from(["review", "offline", "gpu"]), max_size=1),
        "network.internet": st.booleans() | HOSTS,
        "network.local": st.booleans() | st.lists(st.sampled_from([1, 2]), max_size=2),
        "network.publish": st.lists(st.sampled_from([1, 2]), max_size=2),
        "credentials.git": st.sampled_from([True, False, "ask"]),
        "env.pass": st.lists(st.sampled_from(["A", "B*"]), max_size=2),
    },
)


def toml(marker):
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in marker.items())
