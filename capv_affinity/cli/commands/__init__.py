"""A module or a package for each subcommand. Its `register` adds it to the parser."""
