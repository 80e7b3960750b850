"""The desktop, narrowly: opening an address, a notification, and copying."""
