"""The APIs whose requests and replies are repaired."""

from collections.abc import Callable

from wirecheck.proxy.repairs.anthropic.repairer import AnthropicRepairer
from wirecheck.proxy.repairs.chat.repairer import ChatRepairer
from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.proxy.repairs.repairer import Json, Repairer
from wirecheck.proxy.repairs.responses.repairer import ResponsesRepairer
from wirecheck.wire.reading import Api

REPAIRERS: dict[Api | None, Callable[[Json, RepairLog], Repairer]] = {
    Api.CHAT: ChatRepairer,
    Api.RESPONSES: ResponsesRepairer,
    Api.ANTHROPIC: AnthropicRepairer,
}
