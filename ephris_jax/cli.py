"""What the three commands share: help that lists their own flags, and errors of one line."""

import gc
import os
import re
import sys
from collections.abc import Callable

from absl import app, flags, logging

from ephris_jax.errors import EphrisError

_INTERRUPTED = 130


def run(main: Callable[[], None]) -> None:
    """Parses the flags and calls `main`. The command's docstring is its help text."""
    try:
        app.run(lambda _: main(), flags_parser=_parse_flags)
    except (EphrisError, flags.Error, OSError) as error:
        sys.exit("error: " + " ".join(str(error).split()))
    except MemoryError as error:
        sys.exit(f"error: there is not enough memory: {error}")
    except KeyboardInterrupt:
        sys.stdout.flush()
        os._exit(_INTERRUPTED)  # an ordinary exit would wait for the computation that was under way
    finally:
        gc.freeze()  # collecting JAX's objects would hold up the exit by a fifth of a second


def _parse_flags(argv: list[str]) -> list[str]:
    if {"-h", "-help", "--help"} & set(argv):
        print(sys.modules["__main__"].__doc__, flags.FLAGS.main_module_help(), sep="\n")
        sys.exit(0)
    logging.set_verbosity(logging.WARNING)  # JAX reports each back end that it does not find
    program, *extra = flags.FLAGS([_expand_home(argument) for argument in argv])
    if extra:
        raise EphrisError(f"unexpected argument {extra[0]!r}; flags are written --name=value")
    return [program]


def _expand_home(argument: str) -> str:
    """Shells leave the ~ of --name=~/path alone."""
    return re.sub(r"(?<=[=,])~(?=/)", lambda _: os.path.expanduser("~"), argument)
