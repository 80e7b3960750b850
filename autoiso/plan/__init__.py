"""From a policy and facts about the host to what a sandbox gets."""
