"""The process of one daemon, which takes its settings from the environment and the configuration file.

`fpd matcher` and `fpd classifier` turn into it. That sheds the option parser, a tenth of a daemon's memory.
"""

import os
import resource
import sys

from fpd.cli.process import EX_CONFIG, exiting_on, use_one_thread
from fpd.config import Config, find_config, load_config
from fpd.errors import ConfigError
from fpd.results import FpdError
from fpd.service.memory_guard import guard_memory
from fpd.service.systemd import start_logging


def prepare(name: str, config: Config) -> None:
    os.umask(0o077)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold prints
    start_logging(name, config.log_level)
    guard_memory()


def _matcher(config: Config) -> None:
    import asyncio

    from fpd.service.matcher.daemon import serve

    asyncio.run(serve(config))


def _classifier(config: Config) -> None:
    from fpd.service.reader.daemon import ClassifierDaemon
    from fpd.system.readers import check_instance

    check_instance(find_config())
    ClassifierDaemon(config).serve()


DAEMONS = {"matcher": _matcher, "classifier": _classifier}


def main(name: str) -> None:
    use_one_thread()
    with exiting_on(FpdError, OSError, status=1), exiting_on(ConfigError, status=EX_CONFIG):
        config = load_config()
        prepare(name, config)
        DAEMONS[name](config)


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except KeyboardInterrupt:  # before the daemon has taken over the signal
        raise SystemExit(130) from None
