"""A regular package, because some test dependencies install a `tests` of their own, which would hide a namespace."""
