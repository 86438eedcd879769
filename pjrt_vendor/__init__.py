"""Keep XLA's PJRT headers, protos, patches and plugins on one pin."""

from pjrt_vendor.core.errors import VendorError

__version__ = "0.1.0"

__all__ = ["VendorError", "__version__"]
