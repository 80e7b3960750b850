"""From markers, profiles and approvals to one policy."""
