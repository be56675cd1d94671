"""A push: its request, its single-use key, its relay to GitHub and its pull request."""
