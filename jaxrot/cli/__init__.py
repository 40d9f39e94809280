"""The `jaxrot` command. Only `arguments` is imported before a command is known."""
