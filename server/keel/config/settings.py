"""Defines every setting and its default. Keys follow OpenCode where the feature is the same."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from keel.conversation.model_request import Effort

Positive = Annotated[int, Meta(gt=0)]
Dollars = Annotated[float, Meta(ge=0)]
Wire = Literal["messages", "responses", "chat"]
Action = Literal["allow", "ask", "deny"]
Permission = Action | dict[str, Action | dict[str, Action]]


class Limit(Struct, frozen=True):
    context: Annotated[Positive | None, Meta(description="The window, in tokens.")] = None
    output: Annotated[Positive | None, Meta(description="The longest reply, in tokens.")] = None


class Cost(Struct, frozen=True):
    """US dollars for a million tokens."""

    input: Annotated[Dollars, Meta(description="US dollars for a million tokens sent.")]
    output: Annotated[Dollars, Meta(description="The same, for tokens of the reply.")]
    cache_read: Annotated[Dollars | None, Meta(description="The same, read from the cache.")] = None
    cache_write: Annotated[Dollars | None, Meta(description="The same, written to it.")] = None


class ModelSettings(Struct, frozen=True):
    catalogue: Annotated[
        str | None, Meta(description="The known model that this id stands for.")
    ] = None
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
        Positive | None,
        Meta(
            description="Milliseconds of silence after which a call is given up. "
            "By default 5 minutes, or an hour for a local server."
        ),
    ] = field(name="chunkTimeout", default=None)
    proxy: Annotated[str | None, Meta(description="The URL of an HTTP or SOCKS5 proxy.")] = None
    ca_file: Annotated[str | None, Meta(description="More certificates to trust, as PEM.")] = field(
        name="caFile", default=None
    )
    region: Annotated[str | None, Meta(description="The region, for Bedrock and Vertex.")] = None
    profile: Annotated[str | None, Meta(description="The AWS profile, for Bedrock.")] = None
    project: Annotated[str | None, Meta(description="The project, for Vertex.")] = None
    api_version: Annotated[str | None, Meta(description="The API version, for Azure.")] = field(
        name="apiVersion", default=None
    )


class ProviderSettings(Struct, frozen=True):
    wire: Annotated[
        Wire | None, Meta(description="The API that it speaks; `chat` for a provider of your own.")
    ] = None
    options: ProviderOptions = ProviderOptions()
    models: dict[str, ModelSettings] = {}


class ToolOutput(Struct, frozen=True):
    max_lines: Annotated[Positive, Meta(description="The most lines in one tool result.")] = 2000
    max_bytes: Annotated[Positive, Meta(description="The most bytes in one tool result.")] = 51_200
    shell_max_bytes: Annotated[
        Positive, Meta(description="The most bytes in the result of a command.")
    ] = 8192


class CompactionSettings(Struct, frozen=True):
    auto: Annotated[bool, Meta(description="Compact without being asked.")] = True
    economy: Annotated[
        bool, Meta(description="Also compact between turns, where that lowers the bill.")
    ] = True
    economy_tokens: Annotated[
        Positive, Meta(description="A smaller context is not summarised to save money.")
    ] = 90_000
    tail_turns: Annotated[
        int, Meta(ge=0, description="The last turns that a compaction keeps as they are.")
    ] = 2
    preserve_recent_tokens: Annotated[
        int, Meta(ge=0, description="The most tokens that those turns may take.")
    ] = 20_000
    reserved: Annotated[
        Positive | None, Meta(description="Tokens of the window that are kept free for the reply.")
    ] = None
    prune: Annotated[bool, Meta(description="Clear old tool results.")] = True
    prune_turns: Annotated[
        int, Meta(ge=0, description="The last turns that only a full window prunes.")
    ] = 2
    prune_protect: Annotated[
        int, Meta(ge=0, description="Tokens of the newest tool output that are never cleared.")
    ] = 40_000
    prune_minimum: Annotated[
        int, Meta(ge=0, description="Tokens that a prune has to free to break a warm cache.")
    ] = 20_000


class RuleSettings(Struct, frozen=True):
    claude: Annotated[bool, Meta(description="Read Claude Code's instruction files too.")] = True
    nearest_only: Annotated[
        bool,
        Meta(description="Of the files in a folder and those above it, load only the nearest."),
    ] = False


class SkillSettings(Struct, frozen=True):
    paths: Annotated[tuple[str, ...], Meta(description="More folders that hold skills.")] = ()
    urls: Annotated[tuple[str, ...], Meta(description="Addresses that serve an index.json.")] = ()


class Reference(Struct, frozen=True):
    """A local folder or a git repository that the agent may read."""

    path: Annotated[str | None, Meta(description="A local folder.")] = None
    repository: Annotated[str | None, Meta(description="A git URL, or `owner/repo`.")] = None
    branch: Annotated[str | None, Meta(description="The branch or tag to clone.")] = None
    description: Annotated[str, Meta(description="When the model should look there.")] = ""
    hidden: Annotated[bool, Meta(description="Leave it out of completions.")] = False


class AgentSettings(Struct, frozen=True):
    prompt: Annotated[str | None, Meta(description="Replaces the built-in system prompt.")] = None
    permission: Annotated[Permission, Meta(description="Rules on top of `permission`.")] = {}
    steps: Annotated[
        Positive | None, Meta(description="Steps with tools for each prompt, before a wrap-up.")
    ] = None
    description: Annotated[str, Meta(description="When to hand work to it.")] = ""
    mode: Annotated[
        Literal["primary", "subagent", "all"] | None,
        Meta(description="Whether it answers prompts, takes tasks, or both."),
    ] = None
    model: Annotated[str | None, Meta(description="Its model, as `provider/id`.")] = None
    disable: Annotated[bool, Meta(description="Leave it out.")] = False


class CommandSettings(Struct, frozen=True):
    template: Annotated[str, Meta(description="The prompt that `/name` stands for.")]
    description: Annotated[str, Meta(description="What it does.")] = ""
    agent: Annotated[str | None, Meta(description="The agent that runs it.")] = None
    model: Annotated[str | None, Meta(description="The model that runs it.")] = None


class McpServer(Struct, frozen=True):
    type: Annotated[
        Literal["local", "remote"] | None, Meta(description="Follows from `command` or `url`.")
    ] = None
    command: Annotated[tuple[str, ...], Meta(description="The program and its arguments.")] = ()
    cwd: Annotated[str | None, Meta(description="The folder that it runs in.")] = None
    environment: Annotated[dict[str, str], Meta(description="More variables for it.")] = {}
    url: Annotated[str | None, Meta(description="The address of a remote server.")] = None
    headers: Annotated[dict[str, str], Meta(description="Extra HTTP headers.")] = {}
    enabled: Annotated[bool, Meta(description="Whether it is used.")] = True
    timeout: Annotated[Positive, Meta(description="Milliseconds that a call may take.")] = 60_000


class SandboxSettings(Struct, frozen=True):
    enabled: Annotated[bool, Meta(description="Run commands in a sandbox, without asking.")] = True
    read: Annotated[tuple[str, ...], Meta(description="More paths that commands may read.")] = ()
    write: Annotated[tuple[str, ...], Meta(description="More paths that they may change.")] = ()
    hosts: Annotated[
        tuple[str, ...], Meta(description="Hosts that they may reach; `*.name` for subdomains.")
    ] = ()
    ports: Annotated[
        tuple[Annotated[int, Meta(ge=1, le=65535)], ...],
        Meta(description="Ports on your machine that they may connect to."),
    ] = ()


class Settings(Struct, frozen=True):
    model: Annotated[str | None, Meta(description="The model, as `provider/id`.")] = None
    effort: Annotated[Effort | None, Meta(description="How hard the model reasons.")] = None
    provider: dict[str, ProviderSettings] = {}
    system: Annotated[str, Meta(description="Text that is added to the system prompt.")] = ""
    agent: dict[str, AgentSettings] = {}
    command: dict[str, CommandSettings] = {}
    mcp: dict[str, McpServer] = {}
    memory: Annotated[bool, Meta(description="Let the agent keep notes across sessions.")] = True
    titles: Annotated[bool, Meta(description="Have a model write each session's title.")] = True
    small_model: Annotated[str | None, Meta(description="The model that writes titles.")] = None
    instructions: Annotated[
        tuple[str, ...], Meta(description="More instruction files: paths, globs and URLs.")
    ] = ()
    rules: RuleSettings = RuleSettings()
    skills: SkillSettings = SkillSettings()
    references: dict[str, Reference] = {}
    permission: Annotated[Permission, Meta(description="What is allowed, asked or denied.")] = {}
    sandbox: SandboxSettings = SandboxSettings()
    shell: Annotated[str | None, Meta(description="The shell that runs commands.")] = None
    tool_output: ToolOutput = ToolOutput()
    compaction: CompactionSettings = CompactionSettings()
    spending_cap: Annotated[
        Dollars | None, Meta(description="US dollars after which a session pauses and asks.")
    ] = None
    hover: Annotated[
        Literal["auto", "everywhere", "off"],
        Meta(description="Where a hover shows the instructions that apply."),
    ] = "auto"
