"""For testing programs that use afterplay, without a model.

    with LoopbackEndpoint(scripted_reply) as endpoint:
        await afterplay.learn_game("kuhn", model="scripted", base_url=endpoint.url)

A scripted model exercises the mechanics. It is no evidence of what a real one learns.
"""

from .adapters.loopback import LoopbackEndpoint, Response
from .adapters.scripted import scripted_reply

__all__ = ["LoopbackEndpoint", "Response", "scripted_reply"]
