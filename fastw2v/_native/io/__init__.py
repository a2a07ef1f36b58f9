"""Native parsers of files, and file leases."""
