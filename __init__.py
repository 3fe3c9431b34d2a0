"""Make a frozen language model better at a job by learning from outcomes, and prove what it learned."""

from typing import TYPE_CHECKING

from ._version import VERSION

if TYPE_CHECKING:
    from . import blocking as blocking
    from .api import *  # noqa: F403
else:
    from .api import __all__, __getattr__  # noqa: F401

    def __dir__() -> list[str]:
        return list(__all__)


__version__ = VERSION
