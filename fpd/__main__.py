"""The `fpd` command, which `python -m fpd` runs too."""


def main() -> None:
    try:
        from fpd.cli import app
    except KeyboardInterrupt:  # before typer is there to catch it
        raise SystemExit(130) from None
    app.main()


if __name__ == "__main__":
    main()
