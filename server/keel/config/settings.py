"""Every setting, with its default. Keys follow OpenCode wherever the feature is the same."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from keel.conversation.request import Effort

Positive = Annotated[int, Meta(gt=0)]
Wire = Literal["messages", "responses", "chat"]


class Limit(Struct, frozen=True):
    context: Annotated[Positive | None, Meta(description="The window, in tokens.")] = None
    output: Annotated[Positive | None, Meta(description="The longest reply, in tokens.")] = None


class Cost(Struct, frozen=True):
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


class ModelSettings(Struct, frozen=True):
    limit: Limit = Limit()
    cost: Cost | None = None
    attachment: Annotated[bool | None, Meta(description="Whether it takes images.")] = None
    options: Annotated[dict[str, Any], Meta(description="Extra fields for each request.")] = {}


class ProviderOptions(Struct, frozen=True):
    api_key: Annotated[str | None, Meta(description="The key.")] = field(
        name="apiKey", default=None
    )
    base_url: Annotated[str | None, Meta(description="Where the server is.")] = field(
        name="baseURL", default=None
    )
    headers: Annotated[dict[str, str], Meta(description="Extra HTTP headers.")] = {}
    stall_ms: Annotated[
        Positive, Meta(description="Milliseconds of silence after which a call is given up.")
    ] = field(name="chunkTimeout", default=300_000)


class ProviderSettings(Struct, frozen=True):
    wire: Annotated[
        Wire | None, Meta(description="The API that it speaks; `chat` for a provider of your own.")
    ] = None
    options: ProviderOptions = ProviderOptions()
    models: dict[str, ModelSettings] = {}


class ToolOutput(Struct, frozen=True):
    max_lines: Annotated[Positive, Meta(description="The most lines in one tool result.")] = 2000
    max_bytes: Annotated[Positive, Meta(description="The most bytes in one tool result.")] = 51_200


class Settings(Struct, frozen=True):
    model: Annotated[str | None, Meta(description="The model, as `provider/id`.")] = None
    effort: Annotated[Effort | None, Meta(description="How hard the model reasons.")] = None
    provider: dict[str, ProviderSettings] = {}
    shell: Annotated[str | None, Meta(description="The shell that runs commands.")] = None
    tool_output: ToolOutput = ToolOutput()
    hover: Annotated[
        Literal["auto", "everywhere", "off"],
        Meta(description="Where a hover shows the instructions that apply."),
    ] = "auto"
