"""Skip-gram and CBOW."""
