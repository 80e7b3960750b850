"""Finding the literal secrets in a file, and blanking them."""
