"""Each socket that a sandbox can reach. Everything that arrives on one may be hostile."""
