"""What release 0.1.0 (commit 511edf2) printed and read, and the means to compare a build to it."""
