import sys

from levelseg.commands.main import main

sys.exit(main())
