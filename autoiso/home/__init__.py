"""What comes along from the real home, and how it gets into the private one."""
