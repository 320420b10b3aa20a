#!/usr/bin/env python3
"""The same as the `coverslip` command."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parent / "platform"))
    from coverslip_site.cli import main

    main()
