"""`python -m jaxdoe` is the `jaxdoe` command."""

import sys

from jaxdoe.cli import main

if __name__ == "__main__":
    sys.exit(main())
