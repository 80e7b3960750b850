"""From a policy and facts about the host to mounts and bubblewrap arguments."""
