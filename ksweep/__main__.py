import sys

from ksweep.cli.main import main

sys.exit(main())
