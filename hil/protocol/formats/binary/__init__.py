"""Binary frames: start bytes, fields, a checksum and end bytes, each optional; or those in COBS."""

from .....controller import InputError
from .....controller.support import within
from ...codec import Codec, Format, Plan
from .commands import Commands
from .frames import Frames, Replies
from .layout import ByteOrder, CommandLayout, Layout


class Binary(Format):
    byte_order: ByteOrder = "little"
    sample: Layout
    command: CommandLayout

    def codecs(self, plan: Plan) -> tuple[Codec, Codec]:
        is_framed = self.sample.start or self.sample.cobs
        if not (is_framed or plan.wiring.send.poll):
            raise InputError(
                "binary.sample: nothing marks where a frame begins; give start or cobs, or set "
                "send.poll so that each frame is a reply"
            )
        with within("binary.sample"):
            kind = Frames if is_framed else Replies
            samples = kind(self.sample, self.byte_order, plan.origins, plan)
        return samples, Commands(self.command, self.byte_order, plan)


FORMAT = Binary
