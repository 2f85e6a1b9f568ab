"""`python -m takeback_workers` is the `takeback` command."""

import sys

from takeback_workers.cli import main

sys.exit(main())
