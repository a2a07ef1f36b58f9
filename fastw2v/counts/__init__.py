"""From ids to a sparse matrix of co-occurrences."""
