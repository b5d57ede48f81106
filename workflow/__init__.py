"""The Snakefile, its rules, the built-in settings and the profiles."""
