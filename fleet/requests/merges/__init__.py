"""A merge: what GitHub says of a pull request, when it may be merged, and the merging."""
