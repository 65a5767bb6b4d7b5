"""`fpd outputs`: locks, MQTT, access panels and webhooks, in the foreground."""

import typer

from fpd.cli.options import ConfigFile, RuntimeDir
from fpd.cli.output import complain
from fpd.cli.process import EX_CONFIG
from fpd.errors import ConfigError


def outputs(config: ConfigFile = None, runtime_dir: RuntimeDir = None) -> None:
    """Drive the relays, MQTT, OSDP and webhooks that the configuration's sections name."""
    import asyncio

    from fpd.config import find_config, load_config
    from fpd.outputs.daemon import serve
    from fpd.outputs.sections import check_extras, load_sections
    from fpd.service.systemd import notify, start_logging

    try:
        file = config or find_config()
        settings = load_config(file, runtime_dir=runtime_dir)
        sections = load_sections(file)
        if not sections:
            raise ConfigError(
                f"{file or 'The configuration'} names no output. "
                "Add a section: [relay], [mqtt], [osdp] or [webhook]."
            )
        check_extras(sections)
        start_logging("outputs", settings.log_level)
        asyncio.run(serve(settings, sections, notify))
    except ConfigError as error:
        complain(str(error))
        raise typer.Exit(EX_CONFIG) from None
