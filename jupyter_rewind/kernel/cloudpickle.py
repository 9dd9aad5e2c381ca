"""In a kernel, `payload` replaces this module with the source of cloudpickle.

Stored pickles import it by this name.
"""

from cloudpickle import Pickler
from cloudpickle.cloudpickle import _should_pickle_by_reference

__all__ = ["Pickler", "_should_pickle_by_reference"]
