"""Track formats, one to a file."""
