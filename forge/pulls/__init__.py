"""Pull requests: issues with a branch, reviews, and a merge."""
