"""Private names of other packages, each behind a probe."""
