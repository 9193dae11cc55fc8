import subprocess
import sys

import pytest

CODE = """
import gc, sys
from levelseg.commands.startup import speed_up_imports
speed_up_imports(may_train={})
assert "torch" not in sys.modules
import monai.bundle
assert gc.isenabled() and gc.get_freeze_count() > 100_000
print("ignite" in sys.modules, "matplotlib" in sys.modules)
import pydicom, matplotlib
"""


@pytest.mark.parametrize("may_train", [False, True])
def test_only_monai_goes_without_its_options_and_only_where_nothing_trains(may_train):
    result = subprocess.run([sys.executable, "-c", CODE.format(may_train)], capture_output=True, text=True, check=True)
    assert result.stdout.split() == [str(may_train)] * 2
