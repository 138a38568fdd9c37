"""One package for each analysis, and the registry that every interface reads."""
