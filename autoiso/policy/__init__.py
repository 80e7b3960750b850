"""From rules and approvals to one policy."""
