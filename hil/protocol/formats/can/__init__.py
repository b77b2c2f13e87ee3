"""CAN, classic and FD: any python-can interface, with messages from a DBC."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from .....controller.support import Count, Flag
from ....transport import Port
from ....transport.can import open_bus
from ...codec import Codec, Format, Plan
from .codecs import Commands, Samples
from .dbc import Dbc
from .messages import Catalogue
from .protection import Protection


class Can(Format):
    is_broadcast: ClassVar[bool] = True

    interface: str
    channel: str | Annotated[int, Field(strict=True)] | None = None
    bitrate: Count | None = None
    fd: Flag = False
    data_bitrate: Count | None = None
    options: dict[str, Any] = {}
    dbc: str
    messages: dict[str, Protection] = {}

    @property
    def fits_a_serial_port(self) -> bool:
        return self.interface == "slcan"

    def codecs(self, plan: Plan) -> tuple[Codec, Codec]:
        dbc, switches = Dbc(plan.folder / self.dbc), self.data_bitrate is not None
        # One catalogue for each direction, since each has its own counts.
        samples, commands = (
            Catalogue(dbc, self.messages, self.fd, switches, plan.tally) for _ in range(2)
        )
        return Samples(samples, plan), Commands(commands, plan)

    def open(self, plan: Plan, port: str | None, timeout_s: float) -> Port:
        rates = {"bitrate": self.bitrate, "fd": self.fd, "data_bitrate": self.data_bitrate}
        options = {key: value for key, value in rates.items() if value} | self.options
        return open_bus(self.interface, port or self.channel, options, timeout_s, plan.tally)


FORMAT = Can
