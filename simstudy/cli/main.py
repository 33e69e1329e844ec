"""The entry point: pick the command, and turn errors into short messages."""

import signal
import sys
import warnings
from pathlib import Path

from estimators.errors import InputError, suggestion
from simstudy.cli import catalogue


def main() -> None:
    """Run the command line and exit with its status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    sys.exit(execute(sys.argv[1:]))


def execute(arguments: list[str]) -> int:
    """Run one command. The status is 0, 1 for a failed job, 2 for bad input or 130 if stopped."""
    try:
        return _dispatch(arguments)
    except InputError as error:
        return _fail(f"Error: {error}", error, 2)
    except BrokenPipeError:
        return 1
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        return _fail(f"Error: {error.strerror or error}{place}.", error, 1)
    except MemoryError as error:
        return _fail("Error: out of memory. Use a smaller input, or fewer workers.", error, 1)
    except KeyboardInterrupt as error:
        return _fail("Stopped.", error, 130)


def _fail(message: str, error: BaseException, status: int) -> int:
    print(message, *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
    return status


def _dispatch(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help", "help"):
        print(catalogue.overview())
        return 0
    command, *rest = arguments
    if command == "--version":
        from importlib.metadata import version

        print(f"simstudy {version('simstudy')}")
        return 0
    if command not in catalogue.commands():
        raise InputError(
            f"Unknown command '{command}'. {suggestion(command, catalogue.commands())}"
        )
    if "-h" in rest or "--help" in rest:
        print(catalogue.command_help(command, rest))
        return 0

    # Imports wait until here, so that help and mistakes in keys come back at once.
    from simstudy.cli.arguments import parse_arguments
    from simstudy.cli.compose import compose_config, print_config

    request = parse_arguments(rest)
    request.expose_modules()
    if command == "run":
        from simstudy.cli.cells import expand

        cells = expand(request)
        if request.show:
            print_config(cells[0].config)
            return 0
        from simstudy.cli.run import run

        return run(request, cells)
    if request.multirun:
        raise InputError("Only `simstudy run` sweeps. Remove -m.")
    config = compose_config(command, request.overrides, request.folders)
    if request.show:
        print_config(config)
        return 0

    from simstudy.config.build import bind, missing_arguments
    from simstudy.storage.folder import fresh_folder

    call = bind({**config, "out": "."})
    if missing := missing_arguments(call):
        raise InputError(f"Missing: {', '.join(f'{name}=' for name in missing)}.")
    out = Path(config["out"]).expanduser() if config["out"] else None
    with fresh_folder(out, command, config) as folder:
        call(out=folder)
    print(f"Written to {folder}")
    return 0
