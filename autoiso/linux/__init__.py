"""The kernel's interfaces: every ctypes call, helper processes, waiting, and walking trees."""
