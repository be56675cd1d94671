"""Takes a release to the machines in stages, and stops at the first failure."""
