"""The constants, structs and prototypes of include/chainlat, a module for each header.

A struct named LossCall is chl_loss_call, and a constant named END is CHL_END. A test compares them
with the headers.
"""

import importlib
import pkgutil

from .common import Prototypes

MODULES = [importlib.import_module(f".{m.name}", __name__) for m in pkgutil.iter_modules(__path__)]
PROTOTYPES: Prototypes = {
    name: prototype
    for module in MODULES
    for name, prototype in getattr(module, "PROTOTYPES", {}).items()
}
