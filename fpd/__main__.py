"""`python -m fpd` is the `fpd` command."""

from fpd.cli.app import main

main()
