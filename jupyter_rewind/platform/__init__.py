"""What differs between Linux, macOS and Windows. Hooks import it, so it imports little."""

import sys

IS_LINUX = sys.platform == "linux"
IS_WINDOWS = sys.platform == "win32"
