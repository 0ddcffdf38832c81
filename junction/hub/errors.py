"""Why a call to the hub fails."""

from junction.errors import JunctionError

# A tool's error is text alone, so these openings are how a client tells two refusals from the rest.
NOT_REGISTERED = "Not registered"
TOO_LARGE = "The message is too large"


class Refusal(JunctionError):
    """The hub will not do this. The message says what to do instead."""


class UnknownTool(Refusal):
    pass


class HubUnreachable(JunctionError):
    pass


class TokenRefused(HubUnreachable):
    pass


class ForeignPort(TokenRefused):
    """Another user holds the hub's port. As with a refused token, trying again cannot help."""


class StoreDown(Refusal):
    pass
