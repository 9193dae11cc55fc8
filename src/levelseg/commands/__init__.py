"""The `levelseg` command. Each module adds one subcommand, and imports torch only once it has work to do."""
