"""The `beliefkit` command-line interface, with one module per command group."""
