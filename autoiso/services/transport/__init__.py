"""What the services share: accepting, relaying, dialling and HTTP."""
