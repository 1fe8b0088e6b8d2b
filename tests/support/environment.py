"""Where things are, and the environment as it was before any test changed it."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests" / "samples"
COMMAND = str(Path(sys.executable).with_name("lorebook"))
MODELS = ROOT / ".models"

OUTER_ENVIRONMENT = dict(os.environ)
