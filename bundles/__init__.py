"""The bundles that ship with levelseg, one a folder."""
