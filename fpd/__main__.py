"""The `fpd` command, which `python -m fpd` runs too."""

import io
import sys

from fpd.cli.loading import loading


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not stop a command on an ASCII terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with loading():
            from fpd.cli import app
    except KeyboardInterrupt:  # before typer is there to catch it
        raise SystemExit(130) from None
    app.main()


if __name__ == "__main__":
    main()
