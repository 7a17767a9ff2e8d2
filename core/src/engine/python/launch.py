# Ferrule's worker for a Python model.
# ruff: noqa: E402
import sys

if sys.hexversion < 0x03080000:
    sys.exit("Ferrule needs Python 3.8 or later, but this is " + sys.version.split()[0])
sys.path[:] = filter(None, sys.path)  # No module comes from the working directory.

import ctypes
import importlib
import json
import pathlib

path, version, host_id = sys.argv[1:]
library = ctypes.CDLL(path)
start = getattr(library, "ferrule_jni_python_worker", None) or library.ferrule_python_worker
start.restype = ctypes.c_char_p
setup = json.loads(start(version.encode(), ctypes.c_uint32(int(host_id))))

package = pathlib.Path(setup["folder"], "_ferrule")
package.mkdir()
for name, source in setup["modules"]:
    (package / (name + ".py")).write_text(source, "utf-8")
sys.path.append(setup["folder"])
importlib.import_module(package.name).FUNCTIONS.update(setup["functions"])
sys.path.pop()
importlib.import_module(package.name + ".main").main(package.parent)
