"""Code that runs inside a sandbox. The host believes nothing that it says."""
