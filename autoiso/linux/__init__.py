"""Every call through ctypes."""
